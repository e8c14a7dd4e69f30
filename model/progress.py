"""Shows the progress of a slow pass: as a bar on a terminal, and as lines in a log file."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")
LOG_LINE_SECONDS = 30  # so a quick pass writes nothing


def tracked(items: Iterable[Item], total: int | None, what: str, done: int = 0) -> Iterable[Item]:
    """Passes the items through while showing progress on standard error.

    `what` titles the bar, which leaves no trace. `done` counts items finished before these.
    """
    console = Console(stderr=True)
    if not console.is_terminal:
        return _logged(items, total, what, done)
    return track(items, what, total=total, completed=done, console=console, transient=True)


def duration(seconds: float) -> str:
    """Words a number of seconds for the user, as "45 s", "12 min" or "2.5 h"."""
    if seconds >= 7200:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.0f} min" if seconds >= 90 else f"{seconds:.0f} s"


def _logged(items: Iterable[Item], total: int | None, what: str, done: int) -> Iterator[Item]:
    """Yields the items, and prints a line of progress every LOG_LINE_SECONDS."""
    began = last_line = time.monotonic()
    for count, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - last_line >= LOG_LINE_SECONDS:
            last_line = now
            state = f"{duration(now - began)} so far"
            if total:
                left = duration((now - began) / count * max(0, total - done - count))
                state = f"{(done + count) / total:.0%}, about {left} left"
            print(f"{what}: {state}", file=sys.stderr, flush=True)
