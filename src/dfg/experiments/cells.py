"""The values in a result file's cells, however a spreadsheet has spelled them."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from dfg.errors import InvalidInputError

OPTIONAL = ("rocks", "damping", "iterations", "theta", "success")
GAPS = ("", "NA")  # the second is R's
# Spreadsheets spell truth values in their user's language.
TRUE = ("1", "true", "wahr", "vrai", "waar", "vero", "verdadero", "verdadeiro")
FALSE = ("0", "false", "falsch", "faux", "onwaar", "falso")
TRUTH = dict.fromkeys(TRUE, True) | dict.fromkeys(FALSE, False)
# pandas writes 400.0 in a column with gaps. But 1.000 and 1,000 may each be one or a thousand.
WHOLE = re.compile(r"\+?(\d{1,30})(?:[.,](?:0{1,2}|0{4,}))?", re.ASCII)


def _number(text: str) -> float:
    """No damping or reward reaches a thousand, so a comma is a decimal one."""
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


READERS: dict[str, Callable[[str], Any]] = dict.fromkeys(["env", "method", "backend"], _name)
READERS |= {"damping": _number, "reward": _number, "versions": lambda text: " ".join(text.split())}
READERS["success"] = lambda text: TRUTH[text.lower()]
EXAMPLES = {"success": "TRUE or FALSE", "damping": "0.25", "reward": "-2.5"}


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
