"""The small YAML file in which a user says how one table is to look."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from medcycle.yaml_sections import YamlSection

MAX_NAMES = 100  # rows, or columns


def _as_mapping(given: object) -> object:
    """A list keeps the usual names. It may still rename a few, as `- full: Ours`."""
    if isinstance(given, dict):
        return {key: "" if name is None else name for key, name in given.items()}
    pairs = [
        pair
        for item in (given if isinstance(given, list) else [given] * (given is not None))
        for pair in (item.items() if isinstance(item, dict) else [(item, "")])
    ]
    keys = [str(key) for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise ValueError(f"{max(keys, key=keys.count)} is listed twice.")
    return {key: name or "" for key, (_, name) in zip(keys, pairs, strict=True)}


Names = Annotated[dict[str, str], BeforeValidator(_as_mapping), Field(max_length=MAX_NAMES)]


class TableFile(YamlSection):
    """In `rows`, `columns` and `controls`, each key has the name to print, or "" for its own."""

    sweep: str = ""
    paper: str = ""
    test_set: Names = {}
    rows: Names = {}
    columns: Names = {}
    controls: Names | None = None  # None shows them all
    caption: str = Field(default="", max_length=1000)
    label: str = ""
    digits: int | None = Field(default=None, ge=0, le=6)
    intervals: bool = True
    tabular: bool = False
    page: Literal["", "acl", "lncs"] = ""

    @field_validator("controls", mode="before")
    @classmethod
    def _all_or_none(cls, given: object) -> object:
        return {"true": None, "yes": None, "false": {}, "no": {}}.get(str(given).lower(), given)

    @field_validator("sweep", "paper", "caption", "label", mode="before")
    @classmethod
    def _left_blank(cls, given: object) -> object:
        return "" if given is None else given

    @field_validator("page", mode="before")
    @classmethod
    def _any_case(cls, given: object) -> str:
        return str(given or "").lower()

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if not (self.sweep or self.paper or self.rows):
            raise ValueError("Name a 'sweep' or a 'paper', or give 'rows' as SWEEP/ARM.")
        if not re.fullmatch(r"[A-Za-z0-9:._-]*", self.label):
            raise ValueError("A label may hold only letters, digits and : . _ -")
        if any(self.test_set.values()):
            raise ValueError("A test set keeps its name, which marks synthetic data.")
        return self
