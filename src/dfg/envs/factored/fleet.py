"""The worlds in which one crew keeps many units running."""

from typing import TYPE_CHECKING, Any, NamedTuple

from dfg.envs.factored.bundled import BundledWorld, State

if TYPE_CHECKING:
    from dfg.experiments import Frame


class FleetReport(NamedTuple):
    """One step of an episode."""

    faults: list[bool]  # whether each unit has truly stopped working
    chances: list[float]  # of that, to the agent
    job: str
    unit: int | None  # that the job is done to


class Fleet(BundledWorld):
    """Each variable is a unit. An action is "wait", or one of the `jobs` and a unit's number.

    Attributes:
        fault: the last of a unit's values, at which it has stopped working.
    """

    jobs: tuple[str, ...]
    fault: Any
    fault_name: str

    @property
    def belief_caption(self) -> str:
        return f"P({self.fault_name})"

    def _actions(self) -> list[str]:
        return ["wait", *(f"{job} {i}" for job in self.jobs for i in range(self.size))]

    def report(self, frame: "Frame") -> FleetReport:
        action = "wait" if frame.action is None else self.action_names[frame.action]
        job, _, unit = action.partition(" ")
        return FleetReport(
            faults=[value == self.fault for value in (frame.values or {}).values()],
            chances=[marginal[-1] for marginal in (frame.marginals or {}).values()],
            job=job,
            unit=int(unit) if unit else None,
        )

    def sketch(self, values: State) -> list[list[str]]:
        return [["X" if value == self.fault else "." for value in values.values()]]
