"""Finds search spaces, presets and recipes: the built-in ones by name, others by path."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from medcycle import search_spaces
from medcycle.errors import InputError, unknown_name
from medcycle.yaml_text import read_yaml

FOLDERS = {"search space": ".", "preset": "presets", "recipe": "recipes"}


def find(kind: str, name: str) -> Path:
    """Returns the file of a search space, preset or recipe, given a built-in name or a path."""
    folder = Path(search_spaces.__file__).parent / FOLDERS[kind]
    built_in = {path.stem: path for path in folder.glob("*.yaml")}
    if name in built_in:
        return built_in[name]
    path = Path(name).expanduser()
    if path.suffix or len(path.parts) > 1 or path.is_file():
        return path
    raise unknown_name(kind, name, built_in)


def dotted(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flattens nested settings to dotted names: {loss: {cm: 0}} becomes {loss.cm: 0}."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        name = f"{prefix}{key}"
        part = dotted(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
        if twice := sorted(flat.keys() & part.keys()):
            raise InputError(f"The setting {twice[0]} is given twice.")
        flat |= part
    return flat


def plugins_of(space: Path) -> list[str]:
    """Lists the plug-ins that a space's file names, without checking the rest of it.

    They are needed for that check. A plug-in's file is looked for beside the space first.
    """
    given = read_yaml(space).get("plugins") or []
    names = given if isinstance(given, list) else [given]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{space}: plugins must list files or modules.")
    files = (space.parent / (n if n.endswith(".py") or "/" in n else f"{n}.py") for n in names)
    return [
        str(file.absolute()) if file.exists() else n for n, file in zip(names, files, strict=True)
    ]
