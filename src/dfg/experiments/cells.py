"""The values in a result file's cells, however a spreadsheet has spelled them."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

from dfg.errors import InvalidInputError

OPTIONAL = {"digest", "size", "rocks", "things", "layout_seed", "max_steps"}
OPTIONAL |= {"seconds", "damping", "iterations", "theta", "success"}
GAPS = ("", "NA")  # the second is R's
# Spreadsheets spell truth values in their user's language.
TRUE = ("1", "true", "wahr", "vrai", "waar", "vero", "verdadero", "verdadeiro")
FALSE = ("0", "false", "falsch", "faux", "onwaar", "falso")
TRUTH = dict.fromkeys(TRUE, True) | dict.fromkeys(FALSE, False)
# pandas writes 400.0 in a column with gaps. But 1.000 and 1,000 may each be one or a thousand.
WHOLE = re.compile(r"\+?(\d{1,30})(?:[.,](?:0{1,2}|0{4,}))?", re.ASCII)
GROUPED = re.compile(r"[-−+]?[1-9]\d{0,2},\d{3}", re.ASCII)  # thousands, or three decimals
PATH_START = re.compile(r"\.?/|[A-Za-z]:/")


def _number(text: str) -> float:
    """A comma is a decimal one. See `check_ungrouped` for numbers that can reach a thousand."""
    if not math.isfinite(value := float(text.replace(",", ".").replace("−", "-"))):
        raise ValueError(text)
    return value


def _whole(text: str) -> int:
    if not (match := WHOLE.fullmatch(text)):
        raise ValueError(text)
    return int(match[1])


def _name(text: str) -> str:
    if not (text and text.isprintable()):
        raise ValueError(text)
    return text.lower()


@lru_cache(maxsize=4096)
def env_cell(env: str) -> str:
    """Escaped as in a URL, so that no choice of separator or code page can split or alter it."""
    return quote(env, safe="/:", errors="surrogateescape")


def _env(text: str) -> str:
    return unquote(text, errors="surrogateescape") if PATH_START.match(text) else _name(text)


def check_ungrouped(name: str, cell: str) -> None:
    if GROUPED.fullmatch(text := cell.strip()):
        raise InvalidInputError(
            f"The comma in the {name} {text!r} may mark thousands or decimals. Write "
            f"{text.replace(',', '')} or {text.replace(',', '.')}."
        )


READERS: dict[str, Callable[[str], Any]] = dict.fromkeys(["digest", "method", "backend"], _name)
READERS |= dict.fromkeys(["seconds", "damping", "reward"], _number)
READERS |= {"env": _env, "versions": lambda text: " ".join(text.split())}
READERS["success"] = lambda text: TRUTH[text.lower()]
EXAMPLES = {"success": "TRUE or FALSE", "seconds": "2.5", "damping": "0.25", "reward": "-2.5"}


# Cells repeat from row to row, and millions of rows then share their values.
@lru_cache(maxsize=4096)
def read_cell(name: str, cell: str) -> Any:
    text = cell.strip()
    try:
        return None if name in OPTIONAL and text in GAPS else READERS.get(name, _whole)(text)
    except (ValueError, KeyError):
        example = EXAMPLES.get(name) if name in READERS else "1200, with no separator"
        fix = f" Write it like {example}." if example else ""
        raise InvalidInputError(f"{text!r} is not a valid {name}.{fix}") from None
