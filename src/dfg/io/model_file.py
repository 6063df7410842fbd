"""A model in one file: NumPy arrays and a JSON header in a zip archive. See docs/files.md."""

import math
from typing import Any

import numpy as np

from dfg.core import Array, limits
from dfg.core.files import writable
from dfg.io import factored_file
from dfg.io.archive import read_archive, write_archive
from dfg.io.opening import PathLike
from dfg.model import (
    AnyModel,
    FactoredModel,
    Model,
    Names,
    Noiseless,
    Rules,
    Shared,
    SparseTransition,
    as_model,
)
from dfg.model.channels import NoiselessChannel
from dfg.model.goals import Derived
from dfg.model.rules import EdgeRewards

FORMAT, VERSION = factored_file.FORMAT, 3  # version 4 adds nothing to a flat model
# The bytes that each entry takes while a model is checked and built, as measured.
BYTES_PER_ENTRY = dict.fromkeys(("source", "action", "target", "kind"), 28)
BYTES_PER_ENTRY |= {"reward": 24, "allowed": 20, "terminal": 20, "success": 20}
BYTES_PER_OTHER_ENTRY, BYTES_PER_EDGE_WEIGHT, BYTES_PER_SENSOR_COLUMN = 66, 46, 16
NAMED = ("states", "actions", "hypotheses", "sensors")
LIMITS = ("max_steps", "horizon", "discount")


def _by_hypothesis(model: Model, rule: Any, *indices: Array) -> Array:
    """A rule's values with a last axis for θ, of length 1 if it ignores θ."""
    limits.RULE_ENTRIES.check(len(indices[0]) * model.n_hypotheses)
    table = np.empty((model.n_hypotheses, len(indices[0])))
    for theta, row in enumerate(table):
        row[:] = rule(*indices, np.full(len(row), theta))
    return (table[:1] if (table == table[:1]).all() else table).T


def _arrays(model: Model) -> dict[str, Array]:
    edges, rules, states = model.dynamics, model.rules, np.arange(model.n_states)
    arrays = {"source": edges.source, "action": edges.action, "target": edges.target}
    if rules.reward is not None:
        indices = (index.astype(np.int64) for index in arrays.values())
        arrays["reward"] = _by_hypothesis(model, rules.pays, *indices)
    if rules.terminal is not None:
        arrays["terminal"] = _by_hypothesis(model, rules.ends, states) != 0
    if rules.success is not None:
        arrays["success"] = _by_hypothesis(model, rules.succeeds, states) != 0
    if rules.allowed is not None:
        rows = np.divmod(np.arange(model.n_states * model.n_actions), model.n_actions)
        allowed = _by_hypothesis(model, rules.permits, *rows) != 0
        arrays["allowed"] = allowed.reshape(model.n_states, model.n_actions, -1)
    arrays |= {"kind": edges.edges.kind, "probability": np.exp(edges.edges.log_weights.T)}
    arrays |= {"action_prior": model.action_prior, "theta_belief": rules.theta_belief}
    if rules.state_belief is not None:
        arrays["state_belief"] = rules.state_belief
    for k, channel in enumerate(model.channels):
        if isinstance(channel, NoiselessChannel):
            arrays[f"outcome_{k}"] = channel.outcome
        else:
            arrays[f"sensor_{k}"] = channel.tables.transpose(1, 0, 2)
            arrays[f"sensor_{k}_index"] = channel.index
    if goal := model.goal:
        table = np.exp(goal.log_table[0].T)
        arrays["goal"] = table[:, 0] if goal.name == "goal" and not goal.use.every_step else table
        arrays["goal_index"] = states if goal.column is None else goal.column[0]
    return arrays


def _check_memory(shapes: dict[str, tuple[int, ...]]) -> None:
    """Refuse arrays of these shapes if the model that they make would be too large to load."""
    if factored_file.MARK in shapes:
        return factored_file.check_memory(shapes)
    sizes = {name: math.prod(shape) for name, shape in shapes.items()}
    memory = sum(BYTES_PER_ENTRY.get(name, BYTES_PER_OTHER_ENTRY) * sizes[name] for name in sizes)
    # A model holds two things in a larger form than its file does.
    memory += BYTES_PER_EDGE_WEIGHT * sizes["kind"] * math.prod(shapes["probability"][1:])
    n_tables = sum(math.prod(shapes[name][1:2]) for name in shapes if name.startswith("sensor"))
    n_tables += sum(size for name, size in sizes.items() if name.startswith("outcome"))
    memory += BYTES_PER_SENSOR_COLUMN * n_tables * sizes["theta_belief"]
    limits.LOADING_BYTES.check(memory)


def save_model(model: AnyModel, path: PathLike) -> None:
    """Write a model with its names and rules. A crash leaves any earlier file as it was."""
    if isinstance(model, FactoredModel):
        return write_archive(writable("path", path), *factored_file.stored(model))
    model = as_model(model)
    path, names, arrays = writable("path", path), model.names, _arrays(model)
    _check_memory({name: array.shape for name, array in arrays.items()})
    header = {
        "format": FORMAT,
        "version": VERSION,
        "goal": model.goal and model.goal.name,
        "goal_is_derived": bool(model.goal and model.goal.is_derived),
        "filter_only": sorted({*range(len(model.channels))} - {*model.planner_channels}),
        "outcomes": [axis.given for axis in names.outcomes],
        **{axis: getattr(names, axis).given for axis in NAMED},
        **{limit: getattr(model.rules, limit) for limit in LIMITS},
    }
    write_archive(path, header, arrays)


def load_model(path: PathLike) -> Model | FactoredModel:
    """Read a file from `save_model`. It is checked as any new model is, and runs no code."""
    return read_archive(path, FORMAT, factored_file.VERSION, _model, _check_memory)


def _sensor(arrays: dict[str, Array], k: int) -> Noiseless | Shared:
    if f"outcome_{k}" in arrays:
        return Noiseless(arrays[f"outcome_{k}"])
    return Shared(arrays[f"sensor_{k}"], arrays[f"sensor_{k}_index"])


def _goal(header: dict[str, Any], arrays: dict[str, Array]) -> Shared | Derived:
    goal = Shared(arrays["goal"], arrays["goal_index"])
    is_derived = header["goal_is_derived"] if header["version"] >= 3 else _is_success(goal, arrays)
    return Derived(goal) if is_derived else goal


def _is_success(goal: Shared, arrays: dict[str, Array]) -> bool:
    """Whether a goal equals the table of success, which is how older files show a derived one."""
    weights = goal.table.reshape(len(goal.table), -1)[goal.index]
    return "success" in arrays and bool((weights == arrays["success"]).all())


def _model(header: dict[str, Any], arrays: dict[str, Array]) -> Model | FactoredModel:
    if factored_file.MARK in arrays:
        return factored_file.restored(header, arrays)
    edges = {name: arrays[name] for name in ("source", "action", "target")}
    rules: dict[str, Any] = {key: header[key] for key in LIMITS}
    rules |= {name: arrays.get(name) for name in ("state_belief", "allowed", "terminal", "success")}
    if "reward" in arrays:
        rules["reward"] = EdgeRewards(**edges, table=arrays["reward"])
    goal = {header["goal"]: _goal(header, arrays)} if header["goal"] else {}
    return Model(
        transition=SparseTransition(**edges, probability=arrays["probability"][arrays["kind"]]),
        observation=[_sensor(arrays, k) for k in range(len(header["outcomes"]))],
        action_prior=arrays["action_prior"],
        filter_only=header["filter_only"],
        names=Names(**{axis: header[axis] for axis in (*NAMED, "outcomes")}),
        rules=Rules(theta_belief=arrays["theta_belief"], **rules),
        **goal,
    )
