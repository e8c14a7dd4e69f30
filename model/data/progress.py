"""A progress bar for slow passes over data. It shows only on a terminal, and leaves no trace."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


def tracked(items: Iterable[Item], total: int | None, what: str, done: int = 0) -> Iterable[Item]:
    console = Console(stderr=True)
    if not console.is_terminal:
        return items
    return track(items, what, total=total, completed=done, console=console, transient=True)
