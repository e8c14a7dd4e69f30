"""The one exception that means "the input is wrong", as opposed to "the program is"."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The command line prints the message, without a traceback, and exits with 2."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Returns an InputError for a mistyped name, which suggests the nearest known one."""
    choices = sorted(known)
    nearest = get_close_matches(name, choices, n=1, cutoff=0.5)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
    return InputError(f"Unknown {kind} '{name}'. {hint}")


def examples(items: Iterable[object], shown: int = 5, between: str = ", ") -> str:
    """Returns the first few items as text for a message, with a count of the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return between.join(names[:shown]) + rest


def listed(items: Iterable[str], word: str = "and") -> str:
    """Joins items as "a, b and c", with `word` before the last."""
    *others, last = [*items] or [""]
    return f"{', '.join(others)} {word} {last}" if others else last
