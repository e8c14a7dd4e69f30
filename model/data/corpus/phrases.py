"""Reads and checks the YAML file of phrases from which pseudo-reports are made."""

from collections.abc import Collection
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Annotated

import polars as pl
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from medcycle.errors import InputError
from medcycle.model.data.findings import finding_names
from medcycle.model.files import digest
from medcycle.yaml_text import first_mistake, read_yaml

BUILT_IN = Path(__file__).parents[1] / "pseudo_reports.yaml"
MESH_SCHEMAS = ("mesh", "phantom")


def _with_slots(*allowed: str) -> AfterValidator:
    """Returns a validator that refuses a phrase with any {slot} other than these."""

    def check(phrases: list[str]) -> list[str]:
        for phrase in phrases:
            for _, slot, style, conversion in Formatter().parse(phrase):
                if slot not in (None, *allowed) or style or conversion:
                    raise ValueError(f"'{phrase}' may use only the slots {', '.join(allowed)}")
        return phrases

    return AfterValidator(check)


Choices = Annotated[list[str], Field(min_length=1)]
Templates = Annotated[Choices, _with_slots("name", "grade", "gradely", "side", "where")]
LabelName = Annotated[
    str, AfterValidator(lambda name: " ".join(name.lower().replace("_", " ").split()))
]


class Absence(BaseModel):
    """A finding that a pseudo-report may deny, its wordings, and the labels that forbid that."""

    model_config = ConfigDict(extra="forbid")
    unless: list[LabelName] = []
    unless_containing: list[LabelName] = []
    say: list[str] = []
    deny: list[str] = []

    def contradicts(self, labels: Collection[str]) -> bool:
        """Returns whether any of these labels shows that the finding may be present."""
        return any(name in labels for name in self.unless) or any(
            part in label.partition("/")[0] for part in self.unless_containing for label in labels
        )


class Phrasebook(BaseModel):
    """The phrases from which pseudo-reports are made. pseudo_reports.yaml explains each field."""

    model_config = ConfigDict(extra="forbid")
    grades: list[LabelName] = []
    adverbs: dict[LabelName, str] = {}
    sides: list[LabelName] = ["left", "right", "bilateral"]
    places: dict[LabelName, str] = {}
    other: Templates = ["there is {grade} {name} {where}"]
    present: dict[LabelName, Templates] = {}
    absent: list[Absence] = []
    denied_share: float = Field(default=1, ge=0, le=1)
    normal: Choices = ["no acute abnormality"]
    denials: Annotated[Choices, _with_slots("names")] = ["no {names}"]

    @property
    def digest(self) -> str:
        return digest(self.model_dump())


@cache
def built_in_phrases(mesh: bool = True) -> Phrasebook:
    """Returns the built-in phrases, as they are for MeSH labels or for any others."""
    return _read(BUILT_IN, mesh=mesh)


def phrases_for(schema: str, labels: pl.Series, file: str = "") -> Phrasebook:
    """Returns the phrases for a data set with these labels, from `file` or the built-in one."""
    mesh = schema in MESH_SCHEMAS
    phrases = _read(Path(file).expanduser(), mesh=mesh) if file else built_in_phrases(mesh)
    if not schema.startswith("own"):
        return phrases
    # What a user's schema never records may well be present, so it is never denied.
    names = finding_names(labels)
    absent = [entry for entry in phrases.absent if entry.contradicts(names)]
    return phrases.model_copy(update={"absent": absent})


def _read(path: Path, *, mesh: bool) -> Phrasebook:
    """Reads a file of phrases. For labels other than MeSH, its section `beyond_mesh` overrides."""
    given = read_yaml(path)
    try:
        beyond = Phrasebook.model_validate(given.pop("beyond_mesh", {}))
        phrases = Phrasebook.model_validate(given)
    except ValidationError as error:
        raise InputError(f"{path}: {first_mistake(error)}.") from error
    if mesh:
        return phrases
    changes = {name: getattr(beyond, name) for name in beyond.model_fields_set}
    return phrases.model_copy(update=changes | {"present": phrases.present | beyond.present})
