"""What the driver hands to a worker, what comes back, and the files that both can read."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from pydantic import TypeAdapter

from medcycle.harness.disk.storage import Place
from medcycle.model.config.trial import TrialConfig
from medcycle.model.files import write_whole

T = TypeVar("T")
BEST = "checkpoint/model.safetensors"
LAST = "last.safetensors"
BUNDLE_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class Trial:
    number: int
    name: str
    config: TrialConfig
    place: Place
    tested: bool  # search trials never see the test split
    validated: tuple[str, ...] = ()  # metrics that validation adds to its usual ones
    key: str = ""  # equal for trials with the same settings, seed, data and code
    shared: Place | None = None  # where the driver has left a mark, which the worker must see
    start: Place | None = None  # of the trial whose checkpoint this one goes on from
    twin: Place | None = None  # of a finished trial with the same key
    checkpoint_seconds: float = 300
    gpu_share: float = 0
    staging: str | None = None  # --stage-cache, as given
    is_controls: bool = False  # it trains nothing, and writes the controls that read the image


@dataclass(frozen=True, kw_only=True)
class Point:
    """A trial's progress."""

    stage: str
    epoch: int
    step: int
    total_steps: int
    stage_epoch: int = 1  # the epoch within this stage
    time: float
    losses: dict[str, float]
    validation: dict[str, float] | None = None
    best: dict[str, float] | None = None  # the validation of the best checkpoint so far
    samples: list[str] = field(default_factory=list)  # reports for the first validation cases
    system: dict[str, float] = field(default_factory=dict)
    device: str = ""
    warning: str = ""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """The trial has finished, and its reports are in its place."""

    epoch: int
    validation: dict[str, float]


@dataclass(frozen=True)
class Failure:
    cause: str
    traceback: str = ""
    passing: bool = False  # the same trial may succeed if it is tried again
    device: bool = False  # a CUDA error, after which its process can run nothing
    fatal: bool = False  # no trial can run on that node
    card: str = ""  # the GPU, if it failed before the trial had done anything
    place: str = ""  # the exception's type and where it was raised, which quotes no data


@dataclass(frozen=True)
class ControlReports:
    """What the controls that read the image wrote."""

    reports: dict[str, dict[str, list[str]]]  # by test set and control
    details: dict[str, dict]  # by control, a footnote and what was chosen


Message = Point | Outcome | Failure | ControlReports


def bundled(messages: Iterable[Message]) -> Iterator[list[Message]]:
    """Holds points of losses back for some seconds. What the driver must act on goes at once, and
    so does the first point, which shows that the trial has got further."""
    held: list[Message] = []
    due = 0.0
    for message in messages:
        held.append(message)
        if not isinstance(message, Point) or message.validation or time.monotonic() >= due:
            yield held
            held, due = [], time.monotonic() + BUNDLE_SECONDS


@dataclass(frozen=True, kw_only=True)
class Reports:
    """What the chosen checkpoint wrote."""

    val: list[str]
    tests: dict[str, list[str]]
    attended: dict[str, list[str]]  # by test set, for a method that can say


class _File(Generic[T]):
    def __init__(self, name: str, kind: type[T]) -> None:
        self.name, self._adapter = name, TypeAdapter(kind)

    def write(self, place: Place, value: T) -> None:
        with place.writing() as folder:
            write_whole(folder / self.name, self._adapter.dump_json(value))

    def read(self, place: Place) -> T | None:
        with place.reading(self.name) as file:
            return self._adapter.validate_json(file.read_bytes()) if file else None

    def require(self, place: Place) -> T:
        if (value := self.read(place)) is None:
            raise place.lacks(self.name)
        return value


HISTORY = _File("history.json", list[Point])
KEY = _File("key.json", str)  # of the finished trial that lies there
MARK = _File("shared.json", str)
REPORTS = _File("reports.json", Reports)


def is_trained(history: Sequence[Point] | None) -> bool:
    return bool(history and history[-1].step == history[-1].total_steps)


class TrialQueue(Protocol):
    """The driver, as those who run its trials see it."""

    source: Path  # the sweep's snapshot

    def next_trial(self) -> Trial | None:
        """None if nothing can start until a running trial ends, or at all."""

    def receive(self, trial: Trial, *messages: Message) -> bool:
        """True if that trial is to go on. All but the last message are points of losses alone."""
