"""What an episode's picture says about each step."""

from collections.abc import Sequence

from dfg.envs.world import World
from dfg.experiments import Frame
from dfg.model.names import label
from dfg.plot.canvas import short

MOST_READINGS = 2


def captions(world: World, frames: Sequence[Frame]) -> list[str]:
    """The action, and below it what the sensors had shown: of many, those that changed."""
    lines, before = [], dict[object, object]()
    for frame in frames:
        now = {name: y for name, y in (frame.readings or {}).items() if y is not None}
        changed = [name for name in now if name not in before or before[name] != now[name]]
        names = [*dict.fromkeys([*changed, *now])]
        seen = [short(f"{_called(name)}: {label(now[name])}") for name in names[:MOST_READINGS]]
        more = " …" * (len(names) > MOST_READINGS)
        lines.append("\n".join([short(frame.headline(world)), *seen]) + more)
        before = now
    return lines


def _called(sensor: object) -> str:
    return f"sensor {sensor}" if label(sensor).isdigit() else label(sensor)
