"""A search space: arms to run over seeds, ranges to search inside each, and the table to make."""

from itertools import product
from math import ceil, prod
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from medcycle.harness.plan.request import dotted, find_yaml
from medcycle.model.config.settings import Value
from medcycle.model.scoring.scorer import metric_names
from medcycle.registry import unknown
from medcycle.results.store import SEARCH_ARM, parameter_text
from medcycle.yaml_text import YamlSection

MAX_TRIALS = 10_000
DEFAULT_TRIALS = 20
START_FROM = "start_from"
SEARCH_KEYS = ("sampler", "objective", "trials", "hours", "asha", "finalists", "prior")

_dotted = BeforeValidator(lambda x: dotted(x) if isinstance(x, dict) else x or {})
_listed = BeforeValidator(lambda x: x if isinstance(x, list) else [x])
_switch = BeforeValidator(lambda x: ({} if x else None) if isinstance(x, bool) else x)
DottedChanges = Annotated[dict[str, Any], _dotted]
Values = Annotated[list[Value], _listed, Field(min_length=1)]


class Range(YamlSection):
    """The values that a search may give one setting: low to high inclusive, or choices."""

    low: float | None = None
    high: float | None = None
    log: bool = False
    step: float | None = Field(default=None, gt=0)
    choices: Values | None = None
    first: Value | None = None  # the value in the first trial
    when: Annotated[dict[str, Values], _dotted] = {}  # drawn only if these settings are so

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.choices:
            if self.log or (self.low, self.high, self.step) != (None, None, None):
                raise ValueError("choices goes without low, high, log and step.")
            if self.first is not None and self.first not in self.choices:
                raise ValueError("first must be one of the choices.")
            _no_repeats(self.choices)
        elif self.low is None or self.high is None:
            raise ValueError("A range needs low and high, or else choices.")
        else:
            self._check_bounds(self.low, self.high)
        return self

    def _check_bounds(self, low: float, high: float) -> None:
        if low >= high:
            raise ValueError("low must be less than high.")
        if self.log and (low <= 0 or self.step):
            raise ValueError("A log range must start above 0, and takes no step.")
        first = low if self.first is None else float(self.first)
        if not low <= first <= high:
            raise ValueError("first must lie between low and high.")
        for value in (first, high) if self.step else ():
            steps = (value - low) / (self.step or 1)
            if abs(steps - round(steps)) > 1e-8:
                raise ValueError(f"{value:g} is not a whole number of steps from low.")

    @property
    def extremes(self) -> list[Value]:
        """The range's ends, or all its choices. A setting that takes these takes any value."""
        ends = [end for end in (self.low, self.high) if end is not None]
        return self.choices or [int(end) if end.is_integer() else end for end in ends]


class Asha(YamlSection):
    """The settings of ASHA, which stops a search's poor trials early."""

    first_share: float = Field(default=0.375, gt=0, lt=1)  # of a trial, before the first rung
    first_epoch: int | None = Field(default=None, ge=1)  # in place of that share
    reduction: int = Field(default=3, ge=2)  # one trial in so many passes each rung

    @model_validator(mode="after")
    def _check(self) -> Self:
        if {"first_share", "first_epoch"} <= self.model_fields_set:
            raise ValueError("Give first_share or first_epoch, not both.")
        return self

    def first_rung(self, epochs: int, validate_every: int) -> int:
        """Returns the epoch of the first rung in a trial of so many.

        It is no earlier than the first validation, so one score never passes two rungs.
        """
        if self.first_epoch:
            return max(self.first_epoch, validate_every)
        before_the_end = (epochs - 1) // validate_every
        nearest = ceil(self.first_share * epochs / validate_every - 0.5)  # of two, the earlier
        return validate_every * max(1, min(nearest, before_the_end))


class TableLayout(YamlSection):
    """The columns and row labels of a sweep's table."""

    ticks: dict[str, str] = {}  # setting -> heading; ticked where it is neither 0 nor false
    rows: list[str] = []  # settings whose values label the rows
    metrics: list[str] = Field(
        default=["bleu_1", "bleu_4", "ce_f1", "findings_f1", "findings_lift"], min_length=1
    )


class Arm(BaseModel):
    """One variant in a sweep: the settings that it changes, and any arm that it starts from."""

    changes: dict[str, Any]
    start_from: str | None = None


class Space(YamlSection):
    """The contents of a search space's YAML file, checked."""

    title: str = ""
    plugins: Annotated[list[str], _listed] = []
    recipe: str = ""  # in place of the preset's default. --recipe still wins
    set: DottedChanges = {}
    arms: dict[str, DottedChanges] = {}
    grid: Annotated[dict[str, Values], _dotted] = {}
    seeds: int = Field(default=1, ge=1, le=MAX_TRIALS)
    test: bool = True  # false keeps fixed arms away from the test split
    search: dict[str, Range] = {}
    sampler: Literal["tpe", "gp", "random", "grid"] = "tpe"
    objective: Annotated[list[str], _listed] = []  # default: what the protocol chooses by
    trials: int | None = Field(default=None, ge=1, le=MAX_TRIALS)  # in each arm
    hours: float | None = Field(default=None, gt=0)
    asha: Annotated[Asha | None, _switch] = None
    finalists: int = Field(default=3, ge=0, le=100)
    prior: Annotated[list[str], _listed] = []  # earlier sweeps whose trials the sampler gets
    table: TableLayout = TableLayout()

    @model_validator(mode="after")
    def _check(self) -> Self:
        """Refuses keys that do not go together, and a grid that is too large."""
        if not (self.arms or self.grid or self.search):
            raise ValueError("A search space needs 'arms', 'grid' or 'search'.")
        if not self.search and (given := [k for k in SEARCH_KEYS if k in self.model_fields_set]):
            raise ValueError(f"'{given[0]}' is for a search. Arms and grids always run whole.")
        if self.search and not self.test:
            raise ValueError("'test' is for arms and grids. For a search, set 'finalists: 0'.")
        if self.prior and self.sampler == "grid":
            raise ValueError("The sampler 'grid' tries every point, so 'prior' would do nothing.")
        for name, values in self.grid.items():
            _no_repeats(values)
            if name in self.search or any(name in arm for arm in self.arms.values()):
                raise ValueError(f"{name} is in 'grid', so no arm or search can set it too.")
        if max(1, len(self.arms)) * prod(map(len, self.grid.values())) > MAX_TRIALS:
            raise ValueError(f"A sweep holds at most {MAX_TRIALS:,} trials.")
        self._check_objective()
        self._check_order()
        return self

    def _check_objective(self) -> None:
        """Refuses an objective that is unknown, is a test score, or does not suit ASHA."""
        _no_repeats(self.objective)
        for metric in self.objective:
            if metric.lower().startswith("test"):
                raise ValueError(
                    f"The objective {metric} would let the test split choose. Objectives are "
                    "measured on validation: name the metric alone, such as findings_lift."
                )
            if metric not in metric_names():
                raise ValueError(unknown("validation metric", metric, metric_names()))
        if self.asha and len(self.objective) > 1:
            raise ValueError("ASHA ranks trials by one objective. Drop 'asha', or keep one.")

    def _check_order(self) -> None:
        """Refuses a `start_from` or a `when` that names something further down the file."""
        arms = list(self.arms)
        searched = list(self.search)
        for place, (arm, changes) in enumerate(self.arms.items()):
            source = str(changes.get(START_FROM))
            if source in arms and self.search:
                raise ValueError(f"{arm}: in a search, {START_FROM} must name a trained model.")
            if source in arms[place:]:
                raise ValueError(f"{arm}: {START_FROM} must name an arm that stands above it.")
        if START_FROM in self.search:
            raise ValueError(f"{START_FROM} cannot be searched. Give each model an arm.")
        for place, (name, bounds) in enumerate(self.search.items()):
            if late := bounds.when.keys() & searched[place:]:
                raise ValueError(f"{name} depends on {min(late)}, which must stand above it.")

    def all_arms(self) -> dict[str, Arm]:
        """Crosses the arms with the grid, and names each combination.

        An arm that starts from another has that one's changes too. A `start_from` that names no
        arm stays among the changes, as the setting that names a trained model.
        """
        arms: dict[str, Arm] = {}
        for name, given in (self.arms or {"": {}}).items():
            for values in product(*self.grid.values()):
                point = dict(zip(self.grid, values, strict=True))
                labels = [f"{key}={parameter_text(value)}" for key, value in point.items()]
                arm = Arm(changes=given | point)
                if START_FROM in given and str(given[START_FROM]) in self.arms:
                    source = ",".join([str(arm.changes.pop(START_FROM)), *labels])
                    arm = Arm(changes=arms[source].changes | arm.changes, start_from=source)
                arms[",".join(filter(None, [name, *labels])) or SEARCH_ARM] = arm
        return arms


def _no_repeats(values: list) -> None:
    if len(set(values)) < len(values):
        raise ValueError(f"A value is repeated in {values}.")


SINGLE_RUN = Space(
    title="One model",
    arms={"model": {}},
    table=TableLayout(
        metrics=["bleu_1", "bleu_4", "meteor", "rouge_l", "ce_f1", "findings_f1", "findings_lift"]
    ),
)


def load_space(name: str) -> tuple[str, Space]:
    """Reads a search space by name or path. Returns its short name, and the space."""
    path = find_yaml("search space", name)
    return path.stem, Space.read(path)
