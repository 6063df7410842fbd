"""A solution in one file, with the tables that it acts by. See docs/files.md."""

import numpy as np

from dfg.core import Array, checks
from dfg.core.files import writable
from dfg.errors import InvalidInputError
from dfg.io import marginal_file
from dfg.io.archive import Header, read_archive, write_archive
from dfg.io.opening import PathLike
from dfg.io.stored_arrays import StoredArrays, require
from dfg.model import Names
from dfg.planning.lookahead import memory, rows
from dfg.planning.lookahead.dynamic import BestActions
from dfg.planning.lookahead.first_bounds import as_process
from dfg.planning.lookahead.lookup import Lookup
from dfg.planning.lookahead.problem import FlatProblem, Mdp, Sensing
from dfg.planning.lookahead.solution import Question, Solution
from dfg.planning.lookahead.solver import Solved
from dfg.planning.lookahead.vectors import Vectors
from dfg.planning.marginal.solution import MarginalSolution
from dfg.protocol.lookahead import ACTION, N_NOTES, Rows
from dfg.schemes.lookahead.shelves import Shelves
from dfg.schemes.lookahead.trials import Bounds

FORMAT, VERSION, MARGINAL_VERSION = "dfg-solution", 1, 2  # the second adds nothing to the first
NAMED = ("states", "actions", "hypotheses", "sensors")


def save_solution(solution: Solution | MarginalSolution, path: PathLike) -> None:
    """Write a solution of `dfg.solve`. A crash leaves any earlier file as it was."""
    if isinstance(solution, MarginalSolution):
        own, tables = marginal_file.stored(solution)
        own = {"format": FORMAT, "version": MARGINAL_VERSION, **own}
        return write_archive(writable("path", path), own, tables)
    if not isinstance(solution, Solution):
        raise InvalidInputError(f"solution must come from dfg.solve; got {solution!r}.")
    path, question = writable("path", path), solution.question
    (problem, policy, lower, upper), names = solution.solved, question.names
    (moves, reward, progress, discount), sensing = problem.mdp, problem.sensing
    header = {
        "format": FORMAT,
        "version": VERSION,
        **{key: getattr(solution, key) for key in ("method", "horizon", "discount", "seconds")},
        **{axis: getattr(names, axis).given for axis in NAMED},
        "outcomes": [axis.given for axis in names.outcomes],
        "n_outcomes": [*map(len, names.outcomes)],
        "converged": bool(solution.converged),
        "observes_first": question.observes_first,
        "is_complete": sensing.is_complete,
        "bounds": [lower, upper],
        "head_start": problem.head_start,
        "step_discount": discount,
    }
    arrays = {"start": question.start, "reward": reward, "progress": progress}
    arrays |= {"final": problem.final, "places": problem.places, "signature": problem.signature}
    arrays |= {"sensor": sensing.sensor, "readings": sensing.readings}
    for name, matrix in {
        "moves": moves,
        "sights": sensing.sights,
        "openings": sensing.openings,
    }.items():
        arrays |= {f"{name}_{field}": array for field, array in matrix._asdict().items()}
    if isinstance(policy, Lookup):
        header["slack"] = [*map(float, policy.table.slack)]
        arrays |= {"actions": policy.table.actions, "values": policy.table.values}
    else:
        header |= {"hastened": policy.hastened, "clock": policy.clock}
        arrays |= _bound_arrays(policy)
    write_archive(path, header, arrays)


def _bound_arrays(policy: Vectors) -> dict[str, Array]:
    process, (vectors, archive, ceiling) = policy.process, policy.bounds
    arrays = {"block_of": process.block_of, "haste": process.haste, "fixed": policy.fixed}
    arrays |= {"informed": ceiling.informed, "corners": ceiling.corners[:, :, 0]}
    for name, shelves in {"vectors": vectors, "archive": archive, "points": ceiling.points}.items():
        arrays[name] = memory.packed(shelves, process.first)
        arrays |= {f"{name}_{field}": shelves.index[field] for field in ("count", "n_made")}
    return arrays


def load_solution(path: PathLike) -> Solution | MarginalSolution:
    """Read a file from `save_solution`. It runs no code."""
    return read_archive(path, FORMAT, MARGINAL_VERSION, _solution)


def _matrix(arrays: StoredArrays, name: str, width: int, n_rows: int | None = None) -> Rows:
    value = arrays.floats(f"{name}_value", None)
    start = arrays.indices(f"{name}_start", len(value) + 1, n_rows and n_rows + 1).astype(np.int64)
    column = arrays.indices(f"{name}_column", width, len(value))
    lengths = np.diff(start, prepend=0)
    require(start[0] == 0 and start[-1] == len(value) and (value >= 0).all(), name)
    require(((lengths >= 0) & (lengths <= width)).all(), name)
    return Rows(start.astype(np.uint32), column.astype(np.uint32), value)


def _solution(header: Header, stored: dict[str, Array]) -> Solution | MarginalSolution:
    if header["method"] == MarginalSolution.method:
        return marginal_file.restored(header, stored)
    arrays, horizon = StoredArrays(stored), header["horizon"]
    problem = _problem(header, arrays, start := checks.finite("start", stored["start"]))
    names = Names(**{axis: header[axis] for axis in (*NAMED, "outcomes")})
    sizes = len(start), problem.mdp.reward.shape[1], start[0].size, tuple(header["n_outcomes"])
    span = horizon and checks.count("horizon", horizon, 1), float(header["discount"])
    question = Question(start, bool(header["observes_first"]), *span, names.checked(*sizes))
    policy: Lookup | Vectors
    if header["method"] == Lookup.method:
        (n_states, n_actions), (least, most) = problem.mdp.reward.shape, header["slack"]
        actions = arrays.indices("actions", n_actions, None, n_states)
        table = BestActions(actions, arrays.floats("values", n_states, n_actions), (least, most))
        policy = Lookup(problem, horizon, table)
    else:
        policy = _vectors(header, arrays, problem)
    solved = Solved(problem, policy, *map(float, header["bounds"]))
    return Solution(question, solved, bool(header["converged"]), float(header["seconds"]))


def _problem(header: Header, arrays: StoredArrays, start: Array) -> FlatProblem:
    reward = arrays.floats("reward", None, None)
    (n_states, n_actions), n_outcomes = reward.shape, np.array(header["n_outcomes"], int)
    moves, progress = (
        _matrix(arrays, "moves", n_states, reward.size),
        arrays.floats("progress", *reward.shape),
    )
    readings = arrays.indices("readings", n_outcomes, None, len(n_outcomes), least=-1)
    sights, openings = (
        _matrix(arrays, "sights", len(readings)),
        _matrix(arrays, "openings", n_states),
    )
    sensor = arrays.indices("sensor", len(sights.start) - n_states, n_actions).astype(np.int64)
    require(not (sensor % n_states).any() and np.diff(openings.start).all(), "sensor")
    return FlatProblem(
        Mdp(moves, reward, progress, float(header["step_discount"])),
        arrays.floats("final", 2, n_states),
        Sensing(sights, sensor, openings, readings, bool(header["is_complete"])),
        arrays.indices("places", start.size, n_states).astype(np.int64),
        arrays.floats("signature", None),
        float(header["head_start"]),
    )


def _vectors(header: Header, arrays: StoredArrays, problem: FlatProblem) -> Vectors:
    (n_states, n_actions), openings = problem.mdp.reward.shape, problem.sensing.openings
    block_of, haste = (
        arrays.indices("block_of", n_states, n_states).astype(np.int64),
        arrays.floats("haste", None),
    )
    steps, own = np.diff(block_of, prepend=-1), block_of[openings.column]
    require(steps[0] == 1 and np.isin(steps, (0, 1)).all(), "block_of")
    require((own == own[openings.start[:-1]][rows.owners(openings)]).all(), "openings")
    process, n_stages = as_process(problem, block_of, haste), len(haste)
    fixed = arrays.floats("fixed", n_stages, n_states, None)
    require(fixed.shape[2] >= n_actions, "fixed")
    informed = arrays.floats("informed", n_stages, n_states, n_actions)
    vectors, archive, ceiling = memory.bounds_from(fixed, informed, block_of[-1] + 1)

    def filled(name: str, empty: Shelves) -> Shelves:
        count = arrays.indices(f"{name}_count", 2**31, *empty.index.shape, least=empty.n_fixed)
        shelves = memory.unpacked(
            empty, process.first, count.astype(np.int64), arrays.floats(name, None)
        )
        shelves.index["n_made"] = arrays.indices(f"{name}_n_made", 2**62, *count.shape)
        return shelves

    corners = arrays.floats("corners", n_stages, n_states)[:, :, None]
    ceiling = ceiling._replace(corners=corners, points=filled("points", ceiling.points))
    bounds = Bounds(filled("vectors", vectors), filled("archive", archive), ceiling)
    for shelves in bounds[:2]:
        for _, table in memory.tables(shelves, process.first):
            actions = table[ACTION - N_NOTES]
            require(((actions >= 0) & (actions < n_actions)).all(), "actions")
    return Vectors(process, bounds, float(header["hastened"]), float(header["clock"]))
