"""A sweep's result file: a CSV table with one row for each episode. See docs/experiments.md."""

import csv
import io
import math
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfg.errors import InvalidInputError
from dfg.experiments.episodes import Episodes
from dfg.experiments.estimates import Estimate, scores
from dfg.files import replacing

FORMAT = "dfg-sweep-1"
EPISODE_COLUMNS = ("episode", "theta", "success", "reward", "steps")


class Setting(NamedTuple):
    """One point of a grid, with every default filled in. None means that it does not apply."""

    env: str
    size: int
    rocks: int | None
    layout_seed: int
    method: str
    damping: float | None
    horizon: int
    iterations: int | None
    backend: str


class Result(NamedTuple):
    setting: Setting
    episode: int
    theta: int
    success: bool
    reward: float
    steps: int
    versions: str


# The format comes last, so that a line cut short by a crash cannot pass for a whole one.
COLUMNS = (*Setting._fields, *EPISODE_COLUMNS, "versions", "format")


def _lines(results: Iterable[Result]) -> str:
    text = io.StringIO()
    rows = ((*result.setting, *result[1:], FORMAT) for result in results)
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def write(path: Path, results: Iterable[Result]) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes((",".join(COLUMNS) + "\n" + _lines(results)).encode())


def append(path: Path, results: Iterable[Result]) -> None:
    with path.open("ab") as file:
        file.write(_lines(results).encode())
        file.flush()
        os.fsync(file.fileno())


def _number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def _whole(text: str) -> int:
    """pandas writes 400.0 for a whole number in a column with gaps."""
    return int(text.removesuffix(".0"))


def _truth(text: str) -> bool:
    return bool(["false", "true", "0", "1"].index(text.lower()) % 2)


READERS: dict[str, Any] = dict.fromkeys(COLUMNS, _whole)
READERS |= dict.fromkeys(["env", "method", "backend"], str.lower)
READERS |= {
    "damping": _number,
    "reward": _number,
    "success": _truth,
    "versions": str,
    "format": str,
}
OPTIONAL = ("rocks", "damping", "iterations")


def _result(where: str, cells: dict[str, str]) -> Result:
    if not cells["format"]:
        raise InvalidInputError(f"{where} is not the result of an episode. Remove it.")
    if cells["format"].lower() != FORMAT:
        raise InvalidInputError(
            f"{where} has format {cells['format']!r}, but this dfg reads {FORMAT}. "
            "If a newer dfg wrote it, upgrade."
        )
    values: list[Any] = []
    for name in COLUMNS[:-1]:
        try:
            values.append(
                None if name in OPTIONAL and not cells[name] else READERS[name](cells[name])
            )
        except ValueError:
            raise InvalidInputError(f"{where}: {cells[name]!r} is not a valid {name}.") from None
    return Result(Setting(*values[: len(Setting._fields)]), *values[len(Setting._fields) :])


def read(path: str | os.PathLike[str]) -> list[Result]:
    """Every result in a file. A last line that a crash cut short is left out."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        rows = [[cell.strip() for cell in row] for row in csv.reader(io.StringIO(text))]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InvalidInputError(f"Cannot read {path} as a UTF-8 CSV file: {error}") from error
    lines = [(number, row) for number, row in enumerate(rows, 1) if any(row)]
    header = [name.lower() for name in lines[0][1]] if lines else []
    if sorted(header) != sorted(COLUMNS):
        raise InvalidInputError(
            f"{path} is not a sweep's result file, and is left as it is. Its first line must name "
            f"just these columns, with commas between them: {', '.join(COLUMNS)}."
        )
    last = lines[-1][1]
    torn = len(last) < len(header) or (last[-1] != FORMAT and FORMAT.startswith(last[-1]))
    if torn and tuple(header) == COLUMNS and not text.endswith("\n"):
        lines.pop()
    results: dict[tuple[Setting, int], Result] = {}
    for number, row in lines[1:]:
        where = f"{path}, line {number}"
        if len(row) != len(header):
            raise InvalidInputError(f"{where} has {len(row)} values for {len(header)} columns.")
        result = _result(where, dict(zip(header, row, strict=True)))
        if results.setdefault(result[:2], result) is not result:
            raise InvalidInputError(f"{where} repeats episode {result.episode} of its setting.")
    return list(results.values())


def summarise(results: Iterable[Result]) -> dict[Setting, tuple[int, dict[str, Estimate]]]:
    """The number of episodes and the scores of each setting."""
    groups = defaultdict(list)
    for result in results:
        groups[result.setting].append(result[1:6])
    summary = {}
    for setting, rows in groups.items():
        number, theta, *outcome = map(np.array, zip(*rows, strict=True))
        summary[setting] = len(rows), scores(Episodes(number, theta, None, *outcome))
    return summary


def describe(settings: list[Setting]) -> list[str]:
    """A short name for each setting of one world: its method, and whatever else varies."""
    varying = [
        name
        for name in Setting._fields
        if name != "method" and len({getattr(s, name) for s in settings} - {None}) > 1
    ]
    names = []
    for setting in settings:
        values = ((name, getattr(setting, name)) for name in varying)
        parts = [f"{name.replace('_', ' ')} {value}" for name, value in values if value is not None]
        if setting.iterations is None and any(s.iterations for s in settings):
            parts.append("outright")
        names.append(", ".join([setting.method, *parts]))
    return names
