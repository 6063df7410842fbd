"""What a plan expects, and how its iterations went."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dfg.core import Array
from dfg.envs.board import BoardWorld
from dfg.envs.world import FactoredWorld, World
from dfg.errors import InvalidInputError
from dfg.model import AnyModel, FactoredModel
from dfg.planning.messages import Plan, trace
from dfg.plot.canvas import new_figure
from dfg.plot.shading import MOST_ROWS, draw_cells, draw_course, evenly, panels
from dfg.plot.variables import value_course
from dfg.schemes.messages.methods import DEFAULT_METHOD


def marginals(plan: Plan, world: World | AnyModel | None = None) -> Figure:
    """q(x_t) at each step: on the world's grid, by its variables, or for the likeliest states."""
    if plan.is_batch:
        raise InvalidInputError("plan is a batch. Draw one of its items, such as plan[0].")
    chances = np.asarray(plan.state_marginals)
    world = World(world) if isinstance(world, FactoredModel) else world
    if isinstance(world, BoardWorld):
        figure = _on_the_grid(world, chances)
    elif isinstance(world, FactoredWorld) and world.model.n_states > 1:
        figure, *_ = value_course(world.model.scope, [*map(world.by_variable, chances)])
    else:
        figure = new_figure(7, 2 + 0.15 * min(chances.shape[1], MOST_ROWS))
        axes = figure.add_subplot(xlabel="step", ylabel="state")
        image = draw_course(axes, chances, plan.model.names.states)
        figure.colorbar(image, label="probability", shrink=0.8)
    figure.suptitle(f"Where {plan.method} expects to be")
    return figure


def _on_the_grid(world: BoardWorld, chances: Array) -> Figure:
    steps = evenly(len(chances))
    figure, all_axes = panels(len(steps))
    for axes, step in zip(all_axes, steps, strict=True):
        image = draw_cells(axes, world.size, world.whereabouts(chances[step]), "Blues")
        axes.set_title(f"step {step}", size=10)
    figure.colorbar(image, ax=all_axes, label="probability", shrink=0.8)
    return figure


def convergence(
    model: AnyModel,
    state_belief: Any = None,
    theta_belief: Any = None,
    *,
    dampings: Sequence[float] = (0.25, 0.5, 0.75, 0.9),
    iterations: int = 100,
    method: str = DEFAULT_METHOD,
    **options: Any,
) -> Figure:
    """Free energy and residual against iteration, for each damping. `options` go to `plan`."""
    options |= {"iterations": iterations, "method": method}
    courses = [trace(model, state_belief, theta_belief, damping=d, **options) for d in dampings]
    figure = new_figure(9, 3.6)
    energy, residual = figure.subplots(1, 2)
    for damping, course in zip(dampings, courses, strict=True):
        counts = np.arange(1, iterations + 1)
        energy.plot(counts, course.free_energy, label=f"{damping:g}")
        residual.plot(counts, np.maximum(course.residual, 1e-16))
    energy.set(xlabel="iteration", ylabel="free energy")
    residual.set(xlabel="iteration", ylabel="residual", yscale="log")
    energy.legend(title="damping")
    figure.suptitle(f"Convergence of {method}")
    return figure
