"""Progress of a slow pass: on a terminal a bar that leaves no trace, and in a log file lines."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")
LOG_LINE_SECONDS = 30  # so a quick pass writes nothing


def tracked(items: Iterable[Item], total: int | None, what: str, done: int = 0) -> Iterable[Item]:
    console = Console(stderr=True)
    if not console.is_terminal:
        return _logged(items, total, what, done)
    return track(items, what, total=total, completed=done, console=console, transient=True)


def duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.0f} min" if seconds >= 90 else f"{seconds:.0f} s"


def _logged(items: Iterable[Item], total: int | None, what: str, done: int) -> Iterator[Item]:
    began = said = time.monotonic()
    for count, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - said >= LOG_LINE_SECONDS:
            said, state = now, f"{duration(now - began)} so far"
            if total:
                left = duration((now - began) / count * max(0, total - done - count))
                state = f"{(done + count) / total:.0%}, about {left} left"
            print(f"{what}: {state}", file=sys.stderr, flush=True)
