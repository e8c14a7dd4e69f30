"""Prints to the terminal. Nothing is read as markup, so users' text stays text."""

import sys

from rich.console import Console

# Without a terminal rich assumes 80 columns, which would fold a table in a log file.
console = Console(
    markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 100
)
_errors = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


def warn(message: str) -> None:
    _errors.print(f"Warning: {message}", style="yellow")


def complain(message: str) -> None:
    """Prints an error in red, to standard error."""
    _errors.print(message, style="red")
