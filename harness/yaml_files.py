"""Finds and reads search spaces, presets and recipes: the built-in ones by name, others by path."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import yaml

from medcycle import search_spaces
from medcycle.errors import InputError, unknown_name
from medcycle.tabular import read_text

FOLDERS = {"search space": ".", "preset": "presets", "recipe": "recipes"}


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML libraries silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is repeated", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def find(kind: str, name: str) -> Path:
    folder = Path(search_spaces.__file__).parent / FOLDERS[kind]
    built_in = {path.stem: path for path in folder.glob("*.yaml")}
    if name in built_in:
        return built_in[name]
    path = Path(name).expanduser()
    if path.suffix or len(path.parts) > 1 or path.is_file():
        return path
    raise unknown_name(kind, name, built_in)


def read(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(read_text(path), _Loader)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{path}{where}: {getattr(error, 'problem', error)}.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form 'name: value'.")
    return content


def dotted(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{loss: {cm: 0}} and {loss.cm: 0} say the same."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        name = f"{prefix}{key}"
        part = dotted(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
        if twice := sorted(flat.keys() & part.keys()):
            raise InputError(f"The setting {twice[0]} is given twice.")
        flat |= part
    return flat
