"""A sweep's result file: a CSV table with one row for each episode. See docs/experiments.md."""

import csv
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from dfg import envs
from dfg.core.files import replacing
from dfg.errors import InvalidInputError
from dfg.experiments.cells import PATH_START, check_ungrouped, env_cell, read_cell
from dfg.experiments.settings import Setting

FIRST_FORMAT, FORMAT = "dfg-sweep-1", "dfg-sweep-2"
DELIMITERS = ",;\t|"
MOST_TITLE_LINES = 100
# dfg's own cells are ASCII. Notes in any code page pass through byte for byte.
TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}
BYTE_ORDER_MARK = "\ufeff"


class EpisodeResult(NamedTuple):
    setting: Setting
    episode: int
    theta: int | None  # None in a factored world, where a spreadsheet would round it
    success: bool | None  # None if the world has no rule for it
    reward: float
    steps: int
    versions: str


# The format comes last, so that a line cut short by a crash cannot pass for a whole one.
COLUMNS = (*Setting._fields, *EpisodeResult._fields[1:], "format")
LATER_COLUMNS = ("digest", "things", "max_steps", "seconds")  # which the first format lacks
FIRST_COLUMNS = tuple(name for name in COLUMNS if name not in LATER_COLUMNS)


@dataclass
class Sheet:
    """The results in a file, with whatever its owner has added to them."""

    results: list[EpisodeResult] = field(default_factory=list)
    mark: str = ""  # without its byte order mark, Excel would misread the notes
    titles: list[list[str]] = field(default_factory=list)  # the rows above the header
    added_columns: list[str] = field(default_factory=list)
    notes: dict[tuple[Setting, int], list[str]] = field(default_factory=dict)  # in those columns
    loose_notes: list[list[str]] = field(default_factory=list)  # beside no episode

    def row(self, result: EpisodeResult) -> tuple[Any, ...]:
        notes = self.notes.get(result[:2], ()) if self.notes else ()
        blanks = [""] * (len(self.added_columns) - len(notes))
        env, *rest = result.setting
        return env_cell(env), *rest, *result[1:], FORMAT, *notes, *blanks


def write(path: Path, sheet: Sheet) -> None:
    with replacing(path) as temporary, temporary.open("w", **TEXT) as file:
        file.write(sheet.mark)
        _write_rows(file, [*sheet.titles, [*COLUMNS, *sheet.added_columns]])
        _write_rows(file, map(sheet.row, sheet.results))
        _write_rows(file, ([""] * len(COLUMNS) + notes for notes in sheet.loose_notes))


def append(path: Path, sheet: Sheet, results: Iterable[EpisodeResult]) -> None:
    """Add to a file that `write` made from this sheet."""
    with path.open("a", **TEXT) as file:
        _write_rows(file, map(sheet.row, results))
        file.flush()
        os.fsync(file.fileno())


def _write_rows(file: TextIO, rows: Iterable[Iterable[Any]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(rows)


def read(path: str | os.PathLike[str]) -> list[EpisodeResult]:
    """Every result in a file. A last line that a crash cut short is left out."""
    return read_sheet(Path(path).expanduser()).results


def read_sheet(path: Path) -> Sheet:
    try:
        with path.open(**TEXT) as file:
            return _parse(path, file)
    except (OSError, csv.Error) as error:
        raise InvalidInputError(f"Cannot read {path} as a CSV file: {error}") from error


class _CsvRows:
    """The rows that are not blank, each with the number of its last line."""

    def __init__(self, lines: Iterable[str], delimiter: str) -> None:
        self.last_line = ""
        self._reader = csv.reader(
            self._noting(lines), delimiter=delimiter, skipinitialspace=True, strict=True
        )

    def _noting(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self.last_line = line
            yield line

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        for row in self._reader:
            if any(map(str.strip, row)):
                yield self._reader.line_num, row


def _column_names(row: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in row]


def _find_header(path: Path, top: list[str]) -> tuple[int, str]:
    """The number of lines above the header, and what separates its names."""
    missing = [*FIRST_COLUMNS]
    for (above, line), delimiter in itertools.product(enumerate(top), DELIMITERS):
        names = _column_names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        missing = min(missing, [name for name in FIRST_COLUMNS if name not in names], key=len)
        if not missing:
            return above, delimiter
    raise InvalidInputError(
        f"{path} is not a sweep's result file, and is left as it is. That is a CSV file in UTF-8, "
        f"whose header also names these columns: {', '.join(missing)}."
    )


def _parse(path: Path, file: TextIO) -> Sheet:
    first = file.readline()
    sheet = Sheet(mark=BYTE_ORDER_MARK if first.startswith(BYTE_ORDER_MARK) else "")
    top = [first.removeprefix(sheet.mark), *itertools.islice(file, MOST_TITLE_LINES)]
    above, delimiter = _find_header(path, top)
    titles = (line for line in top[:above] if not line.lower().startswith("sep="))
    sheet.titles = [*csv.reader(titles, delimiter=delimiter)]
    rows = _CsvRows(itertools.chain(top[above:], file), delimiter)
    _, header = next(iter(rows))
    names = _column_names(header)
    absent = [name for name in LATER_COLUMNS if name not in names]
    columns = FIRST_COLUMNS if absent else COLUMNS
    if twice := [name for name in columns if names.count(name) > 1]:
        raise InvalidInputError(f"{path} has two columns named {twice[0]}. Rename the added one.")
    places = [*map(names.index, columns)]
    own = itemgetter(*(names.index(name) if name in columns else -1 for name in COLUMNS))
    added = [i for i in range(len(header)) if i not in places]
    # The owner of an old file may have added a column with what is now one of dfg's names.
    sheet.added_columns = [f"my {header[i]}" if names[i] in COLUMNS else header[i] for i in added]
    appendable = delimiter == "," and places == [*range(len(columns))]

    episodes: dict[Setting, set[int]] = defaultdict(set)
    for number, row in rows:
        if appendable and _is_torn(row, rows.last_line, len(columns)):
            break
        row += [""] * (len(header) - len(row))
        cells, notes = own([*row, ""]), [row[i] for i in added] + row[len(header) :]
        sheet.added_columns += [""] * (len(notes) - len(sheet.added_columns))
        if not any(map(str.strip, cells)):
            sheet.loose_notes.append(notes)
            continue
        where = f"{path}, line {above + number}"
        # Where the format is the last cell, a stray delimiter shows by displacing it.
        if len(row) > len(header) and places[-1] != max(places) and any(row[len(header) :]):
            raise InvalidInputError(f"{where} has {len(row)} values for {len(header)} columns.")
        result = _result(where, cells, absent, delimiter)
        if result.episode in episodes[result.setting]:
            raise InvalidInputError(f"{where} repeats episode {result.episode} of its setting.")
        episodes[result.setting].add(result.episode)
        sheet.results.append(result)
        if any(notes):
            sheet.notes[result[:2]] = notes
    return sheet


def _is_torn(row: list[str], line: str, n_columns: int) -> bool:
    """Whether a line is the beginning of one that `append` writes."""
    if line.endswith(("\n", "\r")) or len(row) > n_columns or not row[0]:
        return False
    *row, last = *row[:-1], row[-1].rstrip("\0")  # a power cut can leave zeros
    if len(row) == n_columns - 1:
        return last != FORMAT and FORMAT.startswith(last)
    if row:
        return row[0] in envs.WORLDS or bool(PATH_START.match(row[0]))
    return any(name.startswith(last) for name in envs.WORLDS) or bool(PATH_START.match(f"{last}/"))


@lru_cache(maxsize=4096)
def _setting(cells: tuple[str, ...], found: str) -> Setting:
    setting = Setting._make(map(read_cell, Setting._fields, cells))
    if found == FIRST_FORMAT and setting.env == "hunt" and setting.things is None:
        return setting._replace(rocks=None, things=setting.rocks)  # they shared a column
    return setting


def _result(where: str, cells: tuple[str, ...], absent: list[str], delimiter: str) -> EpisodeResult:
    """`cells` are those of `COLUMNS`, and empty for the ones that are `absent` from the file."""
    if not (found := cells[-1].strip().lower()):
        raise InvalidInputError(f"{where} is not the result of an episode. Remove it.")
    if found not in (FIRST_FORMAT, FORMAT):
        raise InvalidInputError(
            f"{where} has format {cells[-1].strip()!r}, but this dfg reads {FIRST_FORMAT} and "
            f"{FORMAT}. If a newer dfg wrote it, upgrade."
        )
    if absent and found == FORMAT:
        raise InvalidInputError(
            f"{where} has format {FORMAT}, which also needs these columns: {', '.join(absent)}."
        )
    split = len(Setting._fields)
    try:
        setting = _setting(cells[:split], found)
        # No bundled world pays a thousand, and semicolons go with decimal commas.
        if setting.digest and delimiter != ";":
            check_ungrouped("reward", cells[COLUMNS.index("reward")])
        return EpisodeResult(setting, *map(read_cell, EpisodeResult._fields[1:], cells[split:-1]))
    except InvalidInputError as error:
        raise InvalidInputError(f"{where}: {error}") from None
