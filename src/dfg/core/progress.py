"""A progress bar for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress(
    description: str, total: float | None, *, after: float = 0.0, at_first: str = ""
) -> Iterator[Callable[..., None]]:
    """A function `advance(amount, total=None)` for a bar on a terminal or in a notebook.

    The bar appears `after` that many seconds, and says `at_first` too until it first advances.
    """
    if not _is_watched():
        yield lambda amount, total=None: None
        return
    due, done, bar = time.monotonic() + after, 0.0, None

    def show() -> Any:
        from rich.console import Console
        from rich.progress import Progress

        bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        bar.add_task(description + at_first, total=total)
        return shown.enter_context(bar)

    def advance(amount: float, total: float | None = None) -> None:
        nonlocal done, bar
        done += amount
        if time.monotonic() >= due:
            bar = bar or show()
            bar.update(bar.task_ids[0], completed=done, total=total, description=description)

    with ExitStack() as shown:
        bar = None if after else show()
        yield advance
