"""What a plan expects, and how its iterations went."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dfg.envs import GridWorld, World
from dfg.errors import InvalidInputError
from dfg.model import Model
from dfg.planning.messages import Plan, trace
from dfg.plot.canvas import new_figure
from dfg.plot.episodes import MOST_ROWS, draw_cells, draw_course, evenly, panels
from dfg.schemes.messages.methods import DEFAULT_METHOD


def marginals(plan: Plan, world: World | None = None) -> Figure:
    """q(x_t) at each step: on the world's grid, or else as a table of the likeliest states."""
    if plan.is_batch:
        raise InvalidInputError("plan is a batch. Draw one of its items, such as plan[0].")
    chances = np.asarray(plan.state_marginals)
    if not isinstance(world, GridWorld):
        figure = new_figure(7, 2 + 0.15 * min(chances.shape[1], MOST_ROWS))
        all_axes = [axes := figure.add_subplot(xlabel="step", ylabel="state")]
        image = draw_course(axes, chances, plan.model.names.states)
    else:
        steps = evenly(len(chances))
        figure, all_axes = panels(len(steps))
        for axes, step in zip(all_axes, steps, strict=True):
            image = draw_cells(axes, world, world.whereabouts(chances[step]), "Blues")
            axes.set_title(f"step {step}", size=10)
    figure.colorbar(image, ax=all_axes, label="probability", shrink=0.8)
    figure.suptitle(f"Where {plan.method} expects to be")
    return figure


def convergence(
    model: Model,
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
