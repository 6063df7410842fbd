"""Reading a size that has a limit."""

from numbers import Integral
from typing import Any

from dfg.core import checks
from dfg.core.limits import Limit


def count_within(limit: Limit, name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, Integral):
        limit.check(int(value), name)
    return checks.count(name, value, least, limit.most)
