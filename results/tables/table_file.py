"""The small YAML file in which a user says how one table is to look."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from medcycle.yaml_text import YamlSection

MAX_NAMES = 100  # rows, or columns


def _as_mapping(given: object) -> object:
    """Converts a name, a list or a mapping to a mapping from each key to its printed name, or "".

    An item of a list may itself rename its key, as in `- full: Ours`.
    """
    if given is None:
        return {}
    if isinstance(given, dict):
        return {key: "" if name is None else name for key, name in given.items()}
    pairs: list[tuple[str, object]] = []
    for item in given if isinstance(given, list) else [given]:
        if isinstance(item, dict):
            pairs += [(str(key), name) for key, name in item.items()]
        else:
            pairs.append((str(item), ""))
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise ValueError(f"{max(keys, key=keys.count)} is listed twice.")
    return {key: name or "" for key, name in pairs}


Names = Annotated[dict[str, str], BeforeValidator(_as_mapping), Field(max_length=MAX_NAMES)]


class TableFile(YamlSection):
    """A user's description of one table: its rows, columns, controls and look.

    In `rows`, `columns` and `controls`, each key maps to the name to print, or to "" for its usual
    name.
    """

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
        """Reads `controls: true` as all the controls, and `controls: false` as none."""
        return {"true": None, "yes": None, "false": {}, "no": {}}.get(str(given).lower(), given)

    @field_validator("sweep", "paper", "caption", "label", mode="before")
    @classmethod
    def _left_blank(cls, given: object) -> object:
        """Reads a key without a value as empty text."""
        return "" if given is None else given

    @field_validator("page", mode="before")
    @classmethod
    def _any_case(cls, given: object) -> str:
        """Accepts the page's name in any letter case."""
        return str(given or "").lower()

    @model_validator(mode="after")
    def _sound(self) -> Self:
        """Refuses a file that names no rows, has an unsafe label, or renames a test set."""
        if not (self.sweep or self.paper or self.rows):
            raise ValueError("Name a 'sweep' or a 'paper', or give 'rows' as SWEEP/ARM.")
        if not re.fullmatch(r"[A-Za-z0-9:._-]*", self.label):
            raise ValueError("A label may hold only letters, digits and : . _ -")
        if any(self.test_set.values()):
            raise ValueError("A test set keeps its name, which marks synthetic data.")
        return self
