"""Typed, frozen settings with dotted names: declaring, checking, flattening and rebuilding them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from operator import ge, gt, le, lt
from typing import Any, Literal, Self, TypeVar, dataclass_transform, get_args, get_origin

from medcycle.errors import InputError
from medcycle.registry import unknown

T = TypeVar("T")
Value = bool | int | float | str


def setting(
    default: T,
    doc: str,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    below: float | None = None,
) -> T:
    """Declares a dataclass field as a setting, with its help text and its bounds."""
    bounds = {"at least": least, "above": above, "at most": most, "below": below}
    metadata = {"doc": doc, "bounds": {k: v for k, v in bounds.items() if v is not None}}
    return field(default=default, metadata=metadata)


@dataclass_transform(kw_only_default=True, frozen_default=True)
class _Frozen:
    """Makes each subclass a frozen, keyword-only dataclass, so none needs the decorator."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, kw_only=True)


class Settings(_Frozen):
    """A group of settings. Groups nest, and a setting's name is its dotted path."""

    def walk(self, prefix: str = "") -> Iterator[tuple[str, Field, Value]]:
        """Yields each setting's dotted name, declaration and value, through all nested groups."""
        for declared in fields(self):
            value = getattr(self, declared.name)
            if isinstance(value, tuple):  # `OpenSettings.values`
                continue
            if isinstance(value, Settings):
                yield from value.walk(f"{prefix}{declared.name}.")
            else:
                yield prefix + declared.name, declared, value

    def flat(self) -> dict[str, Value]:
        """Returns every setting's value by its dotted name."""
        return {name: value for name, _, value in self.walk()}

    def updated(self, changes: Mapping[str, object]) -> Self:
        """Returns a copy with some settings changed. Values may be text, as on a command line."""
        return self._replaced(self.checked(changes), "")

    def checked(self, changes: Mapping[str, object]) -> dict[str, Value]:
        """Converts each value to its setting's type, and refuses unknown names and bad values.

        It checks each value alone. `updated` also checks that they fit together.
        """
        declarations = {name: declared for name, declared, _ in self.walk()}
        checked = {}
        for name, value in changes.items():
            if name not in declarations:
                raise unknown("setting", name, declarations)
            checked[name] = _parse(name, declarations[name], value)
        return checked

    def _replaced(self, values: Mapping[str, Value], prefix: str) -> Self:
        """Returns a copy that takes, from checked values, those whose names start with `prefix`."""
        return replace(self, **self._changes(values, prefix))

    def _changes(self, values: Mapping[str, Value], prefix: str) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        for declared in fields(self):
            name = prefix + declared.name
            current = getattr(self, declared.name)
            if isinstance(current, Settings):
                changes[declared.name] = current._replaced(values, f"{name}.")
            elif name in values:
                changes[declared.name] = values[name]
        return changes


class OpenSettings(Settings):
    """A group that also has settings whose names are known only at run time, from plug-ins.

    It holds plain names and values, so a stored configuration opens without the plug-ins.
    """

    values: tuple[tuple[str, Value], ...] = ()

    def declare(self, name: str, value: Value) -> Any:
        """Returns the declaration of one setting. A subclass adds its help text and bounds."""
        return setting(value, "")

    def walk(self, prefix: str = "") -> Iterator[tuple[str, Field, Value]]:
        yield from super().walk(prefix)
        for name, value in self.values:
            declared = self.declare(name, value)
            declared.type = type(value)
            yield prefix + name, declared, value

    def arguments(self, part: str) -> dict[str, Value]:
        """Returns the settings `PART.x` by their names `x`."""
        start = f"{part}."
        return {k.removeprefix(start): value for k, value in self.values if k.startswith(start)}

    def _changes(self, values: Mapping[str, Value], prefix: str) -> dict[str, Any]:
        added = tuple((name, values.get(prefix + name, value)) for name, value in self.values)
        return super()._changes(values, prefix) | {"values": added}


_WITHIN = {"at least": ge, "above": gt, "at most": le, "below": lt}


def _parse(name: str, declared: Field, given: object) -> Value:
    """Converts a value to its setting's type. Raises InputError if it does not fit the setting."""
    kind = declared.type
    text = str(given).strip()

    def refuse(expected: str) -> InputError:
        return InputError(f"Setting {name} must be {expected}, not '{given}'.")

    if not isinstance(given, Value):
        raise refuse("a single value")
    if kind is str:
        return text
    if kind is bool:
        if text.lower() not in ("true", "false"):
            raise refuse("true or false")
        return text.lower() == "true"
    if get_origin(kind) is Literal:
        if text not in get_args(kind):
            raise refuse("one of " + ", ".join(get_args(kind)))
        return text
    try:
        number = int(text) if kind is int else float(text)
    except ValueError:
        raise refuse("a whole number" if kind is int else "a number") from None
    if isinstance(number, float) and not math.isfinite(number):
        raise refuse("a finite number")
    for relation, bound in declared.metadata["bounds"].items():
        if not _WITHIN[relation](number, bound):
            raise refuse(f"{relation} {bound}")
    return number
