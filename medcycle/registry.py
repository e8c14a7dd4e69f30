"""The decorators that add a loss, a method or a metric, built in or from a user's plug-in.

A plug-in's additions hold only inside `using`, so one call in a notebook never changes the next.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, overload

from medcycle.errors import InputError, unknown_name

T = TypeVar("T", bound=Callable[..., Any])
Kind = Literal["loss", "method", "metric"]


@dataclass(frozen=True, kw_only=True)
class Addition:
    """A loss, a method or a metric that a decorator has registered."""

    kind: Kind
    name: str
    target: Any  # the function or class
    weight: float = 0.0  # a loss's default
    doc: str = ""
    lower_is_better: bool = False
    plugin: str = ""  # as --plugin takes it; "" if built in
    digest: str = ""  # of the plug-in's source
    version: str = ""  # of another tool's metric, in signatures


_built_in: list[Addition] = []
_in_use: list[Addition] = []
declared: list[Addition] = []  # by any other module, whether or not it is named as a plug-in


@overload
def loss(target: T, /) -> T: ...
@overload
def loss(name: str = "", *, weight: float = 0.0, doc: str = "") -> Callable[[T], T]: ...
def loss(name: Any = "", *, weight: float = 0.0, doc: str = "") -> Any:
    """Adds a loss to MedCycle: a function from the step to one number, weighted by `loss.NAME`."""
    if not (isinstance(weight, int | float) and 0 <= weight < float("inf")):
        raise InputError(f"A loss's weight must be a number of at least 0, not {weight!r}.")
    return _decorator("loss", name, weight=float(weight), doc=doc)


@overload
def method(target: T, /) -> T: ...
@overload
def method(name: str = "") -> Callable[[T], T]: ...
def method(name: Any = "") -> Any:
    """Adds a method: a class with `learn(data)` and `write(images)`, chosen by `method=NAME`."""
    return _decorator("method", name)


@overload
def metric(target: T, /) -> T: ...
@overload
def metric(name: str = "", *, lower_is_better: bool = False) -> Callable[[T], T]: ...
def metric(name: Any = "", *, lower_is_better: bool = False) -> Any:
    """Adds a metric: a function from predictions and references to a number for each report."""
    return _decorator("metric", name, lower_is_better=lower_is_better)


def _decorator(kind: Kind, name: Any, **details: Any) -> Any:
    """Returns the decorator that registers its target as an addition of this kind."""
    if callable(name):  # used without brackets
        return _decorator(kind, "", **details)(name)

    def add(target: T) -> T:
        chosen = name or target.__name__.lower()
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,49}", chosen):
            raise InputError(
                f"A {kind}'s name takes small letters, digits and _, unlike '{chosen}'."
            )
        ours = target.__module__.startswith("medcycle.model.")
        addition = Addition(kind=kind, name=chosen, target=target, **details)
        (_built_in if ours else declared).append(addition)
        return target

    return add


def additions(kind: Kind, *, plugins: bool = True) -> dict[str, Addition]:
    """Returns the additions of one kind by name, with those of the plug-ins in use if `plugins`.

    A built-in one is listed once its module has been imported.
    """
    known = _built_in + _in_use if plugins else _built_in
    return {one.name: one for one in known if one.kind == kind}


@contextmanager
def using(added: Sequence[Addition]) -> Iterator[None]:
    """Makes these the plug-ins' additions in use while the context lasts."""
    before = list(_in_use)
    _in_use[:] = added
    try:
        yield
    finally:
        _in_use[:] = before


def also_using(added: Sequence[Addition]) -> AbstractContextManager[None]:
    """Returns a context that adds these to the plug-ins' additions in use."""
    return using([*_in_use, *added])


def unknown(kind: str, name: str, known: Any) -> InputError:
    """Builds the error for an unknown name, with the nearest known one.

    If a module that is not in use as a plug-in has declared the name, the error says how to use it.
    """
    error = unknown_name(kind, name, known)
    if any(name in (one.name, f"loss.{one.name}") for one in declared):
        return InputError(
            f"{error} If it is your own, save it in a file and name that as a plug-in."
        )
    return error
