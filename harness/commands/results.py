"""The commands that read recorded runs. None needs torch or Ray."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
