"""A search space: fixed arms to run over seeds, or ranges to search, and the table to make."""

from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from medcycle.errors import InputError, unknown_name
from medcycle.harness import yaml_files

MAX_TRIALS = 10_000
Changes = Annotated[
    dict[str, Any],
    BeforeValidator(lambda x: yaml_files.dotted(x) if isinstance(x, dict) else x or {}),
]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: object) -> object:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown_name("key", str(key), cls.model_fields))
        return given


class Range(_Section):
    low: float
    high: float
    log: bool = False
    first: float | None = None  # the value in the first trial

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be less than high.")
        if self.log and self.low <= 0:
            raise ValueError("A log range must start above 0.")
        if self.first is not None and not self.low <= self.first <= self.high:
            raise ValueError("first must lie between low and high.")
        return self


class TableLayout(_Section):
    ticks: dict[str, str] = {}  # setting -> heading; ticked where it is neither 0 nor false
    metrics: list[str] = Field(
        default=["bleu_1", "bleu_4", "ce_f1", "findings_f1", "findings_lift"], min_length=1
    )


class Space(_Section):
    title: str = ""
    set: Changes = {}
    arms: dict[str, Changes] = {}
    seeds: int = Field(default=1, ge=1, le=MAX_TRIALS)
    search: dict[str, Range] = {}
    trials: int = Field(default=20, ge=1, le=MAX_TRIALS)
    table: TableLayout = TableLayout()

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.arms) == bool(self.search):
            raise ValueError("A search space needs either 'arms' or 'search', and not both.")
        return self


SINGLE_RUN = Space(
    title="One model",
    arms={"model": {}},
    table=TableLayout(
        metrics=["bleu_1", "bleu_4", "meteor", "rouge_l", "ce_f1", "findings_f1", "findings_lift"]
    ),
)


def load_space(name: str) -> tuple[str, Space]:
    """The space's short name, and the space."""
    path = yaml_files.find("search space", name)
    try:
        return path.stem, Space.model_validate(yaml_files.read(path))
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"])
        raise InputError(f"{path}: {where}{first['msg'].removeprefix('Value error, ')}") from error
