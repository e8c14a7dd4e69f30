"""The result of one of the doctor's checks, and a way to run one safely."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from medcycle.errors import InputError
from medcycle.results.store import without_password

Verdict = Literal["ok", "warning", "FAULT"]


@dataclass(frozen=True)
class Check:
    """What one check found, and how to mend it if it is a fault."""

    name: str
    verdict: Verdict
    found: str
    cure: str = ""


def attempt(name: str, look: Callable[[], str | Check], cure: str = "") -> Check:
    """Runs `look`, and returns what it found as a check. An exception becomes a fault."""
    try:
        found = look()
    except Exception as error:
        kind = "" if isinstance(error, InputError | OSError) else f"{type(error).__name__}: "
        return Check(name, "FAULT", without_password(f"{kind}{error}".strip())[:1000], cure)
    return found if isinstance(found, Check) else Check(name, "ok", found)
