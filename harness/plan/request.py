"""What a user asks of `sweep`, `train`, `prepare` or `doctor`, and the files that it names."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, get_origin

from pydantic import BaseModel, Field, ValidationError

from medcycle import search_spaces
from medcycle.errors import InputError, unknown_name
from medcycle.harness import plugins
from medcycle.yaml_text import read_yaml

SWEEP_ONLY = ("space", "seeds", "trials", "hours", "address", "gpus_per_trial")
FOLDERS = {"search space": ".", "preset": "presets", "recipe": "recipes"}


class Request(BaseModel, frozen=True):
    """A field for each flag of `medcycle sweep`. Without a `space`, it asks for `train`."""

    # What is trained.
    space: str | None = None
    data: Path | None = None
    images: list[Path] = []
    reports: Path | None = None
    val: Path | None = None
    test: list[Path] = []
    preset: str | None = None
    recipe: str | None = None
    protocol: Literal["strict", "paper"] | None = None
    set: list[str] = []
    start_from: str | None = None
    plugin: list[str] = []
    seeds: int | None = Field(default=None, ge=1)
    trials: int | None = Field(default=None, ge=1)
    hours: float | None = None

    # Where and how it runs.
    out: Path = Path("runs")
    name: str | None = None
    cache: Path | None = None
    stage_cache: str | None = None
    resume: bool = False
    retry_failed: bool = False
    dry_run: bool = False
    address: str | None = None
    gpus_per_trial: float | None = None
    storage: str | None = None
    tracking_uri: str | None = None
    share_reports: bool = False
    share_vocabulary: bool = False
    checkpoint_seconds: float = Field(default=300, ge=0)

    @classmethod
    def of(cls, flags: Mapping[str, Any]) -> Self:
        """Checks the flags' values. Any value with a valid text will do, such as a NumPy number.

        None leaves a flag at its default. A flag that repeats takes one value or several.
        """
        values: dict[str, object] = {}
        for name, value in flags.items():
            kind = cls.model_fields[name].annotation
            if kind is bool:
                values[name] = bool(value)
            elif name == "set" and isinstance(value, Mapping):
                values[name] = [f"{key}={given}" for key, given in dotted(value).items()]
            elif get_origin(kind) is list:
                values[name] = as_strings(value)
            elif len(as_strings(value)) > 1:
                raise InputError(f"{name} takes one value, not {value!r}.")
            elif as_strings(value):
                values[name] = as_strings(value)[0]
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            flag = _flag(str(fault["loc"][0]))
            raise InputError(
                f"Invalid value for '{flag}': {fault['msg']}, not {fault['input']!r}."
            ) from None

    @property
    def space_file(self) -> Path | None:
        return find_yaml("search space", self.space) if self.space else None

    def find_plugins(self) -> list[plugins.Plugin]:
        """Reads the plug-ins that the request or its search space names, and the installed ones.

        The space cannot be checked without them. A plug-in's file is looked for beside it first.
        """
        names = list(self.plugin)
        if space := self.space_file:
            given = read_yaml(space).get("plugins") or []
            for name in given if isinstance(given, list) else [given]:
                if not isinstance(name, str):
                    raise InputError(f"{space}: plugins must list files or modules.")
                is_path = name.endswith(".py") or "/" in name
                beside = space.parent / (name if is_path else f"{name}.py")
                names.append(str(beside.absolute()) if beside.exists() else name)
        return plugins.find(names)

    def command_line(self) -> list[str]:
        """Spells the request as the arguments of `medcycle`, for a sweep's snapshot to run.

        Defaults are left out, since an older snapshot may not know their flags.
        """
        words = ["train" if self.space is None else "sweep"]
        for name, value in self.model_dump(exclude_defaults=True).items():
            if value is True:
                words.append(_flag(name))
            else:
                words += [f"{_flag(name)}={text}" for text in as_strings(value)]
        return words


def as_strings(given: object) -> list[str]:
    """Turns None, one value, or a list or tuple of values into a list of strings."""
    items = given if isinstance(given, list | tuple) else [given]
    return [str(item) for item in items if item is not None]


def _flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def find_yaml(kind: str, name: str) -> Path:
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
