"""Makes settings of the arguments of a registered backbone, loss or method, and calls it."""

import inspect
from collections.abc import Mapping
from typing import Any

from medcycle.errors import InputError
from medcycle.model.config.settings import Value
from medcycle.registry import Addition

# The arguments without a default that medcycle fills in.
GIVEN = {"backbone": ("side", "settings", "blueprint"), "loss": ("width",), "method": ()}


def defaults_of(part: Addition, prefix: str = "") -> dict[str, Value]:
    """Returns each argument whose default is a number, text or switch, under a prefix."""
    arguments = list(inspect.signature(part.target).parameters.values())
    if part.kind == "loss" and not inspect.isclass(part.target):
        arguments = arguments[1:]  # a function's first is the step
    for one in arguments:
        is_needed = one.default is one.empty and one.kind not in (
            one.VAR_POSITIONAL,
            one.VAR_KEYWORD,
        )
        if is_needed and one.name not in GIVEN[part.kind]:
            raise InputError(
                f"{part.target.__name__}'s argument {one.name} needs a number, text or switch as "
                "default."
            )
    return {prefix + one.name: one.default for one in arguments if isinstance(one.default, Value)}


def given_to(part: Addition, offered: Mapping[str, object]) -> dict[str, Any]:
    """Returns those of the offered values for which the part has an argument without a default."""
    arguments = inspect.signature(part.target).parameters
    needed = [name for name, one in arguments.items() if one.default is one.empty]
    return {name: value for name, value in offered.items() if name in needed}
