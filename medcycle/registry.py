"""The decorators that add a backbone, a loss, a method or a metric, built in or a user's own.

A plug-in's additions hold only inside `using`, so one call in a notebook never changes the next.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, overload

from medcycle.errors import InputError, unknown_name

T = TypeVar("T", bound=Callable[..., Any])
Kind = Literal["backbone", "loss", "method", "metric"]


@dataclass(frozen=True, kw_only=True)
class Addition:
    """A backbone, a loss, a method or a metric that a decorator has registered."""

    kind: Kind
    name: str
    target: Any  # the function or class
    weight: float = 0.0  # a loss's default
    doc: str = ""
    lower_is_better: bool = False
    learns: bool = True  # of a method
    mean: tuple[float, ...] = (0.0,)  # by channel: what a backbone wants taken from its pixels
    std: tuple[float, ...] = (1.0,)
    plugin: str = ""  # as --plugin takes it; "" if built in
    digest: str = ""  # of the plug-in's source
    version: str = ""  # of another tool's metric, in signatures


_built_in: list[Addition] = []
_in_use: list[Addition] = []
declared: list[Addition] = []  # by any other module, whether or not it is named as a plug-in


@overload
def backbone(target: T, /) -> T: ...
@overload
def backbone(
    name: str = "", *, mean: Sequence[float] = (0.0,), std: Sequence[float] = (1.0,)
) -> Callable[[T], T]: ...
def backbone(
    name: Any = "", *, mean: Sequence[float] = (0.0,), std: Sequence[float] = (1.0,)
) -> Any:
    """Adds a backbone: a module from pixels to patch vectors, chosen by `image.backbone=NAME`.

    Its pixels have a channel for each number in `mean` and `std`, by which they are normalised.
    """
    are_lists = isinstance(mean, list | tuple) and isinstance(std, list | tuple)
    if not (are_lists and 0 < len(mean) == len(std) and min(std) > 0):
        raise InputError("A backbone's mean and std must list a number for each channel, std > 0.")
    return _decorator("backbone", name, mean=tuple(mean), std=tuple(std))


@overload
def loss(target: T, /) -> T: ...
@overload
def loss(name: str = "", *, weight: float = 0.0, doc: str = "") -> Callable[[T], T]: ...
def loss(name: Any = "", *, weight: float = 0.0, doc: str = "") -> Any:
    """Adds a loss: a function or module from the step to one number, weighted by `loss.NAME`."""
    if not (isinstance(weight, int | float) and 0 <= weight < float("inf")):
        raise InputError(f"A loss's weight must be a number of at least 0, not {weight!r}.")
    return _decorator("loss", name, weight=float(weight), doc=doc)


@overload
def method(target: T, /) -> T: ...
@overload
def method(name: str = "", *, learns: bool = True) -> Callable[[T], T]: ...
def method(name: Any = "", *, learns: bool = True) -> Any:
    """Adds a method: a class with `write(images)`, chosen by `method=NAME`.

    If it `learns`, it also has `learn(data)` to do so at once, or `losses(batch)` to take steps.
    """
    return _decorator("method", name, learns=learns)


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
