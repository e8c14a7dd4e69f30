"""What a method asks of the data, and the plain arrays that it gets.

Shapes: N images, M reports, P pairs.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from medcycle.model.data.text.vocabulary import TextEncoder, Vocabulary
from medcycle.model.networks.tokens import PAD

if TYPE_CHECKING:  # so that torch alone can build a network
    from medcycle.model.data.corpus.phrases import Phrasebook
    from medcycle.model.data.findings import Findings

NOT_ASKED: Any = None  # stands for an array that the method's `Needs` did not ask for


class DataColumn(Protocol):
    """Anything that has a length, and gives an array for an array of row numbers."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: NDArray[np.int64], /) -> NDArray: ...


@dataclass(frozen=True)
class PaddedTokens:
    """A column of texts as tokens. A batch keeps only as much padding as its longest row needs."""

    tokens: NDArray[np.int32]  # [rows, wordings, tokens]

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        # The wording follows from the batch's rows, so it varies with the shuffle, statelessly.
        batch = self.tokens[rows, (rows + rows.sum()) % self.tokens.shape[1]]
        return batch[:, : (batch != PAD).sum(axis=1).max()].astype(np.int64)


class Sample:
    """At most so many evenly spaced rows of a column, which are read only when they are needed."""

    def __init__(self, column: DataColumn, most: int) -> None:
        self._column = column
        self.rows = np.linspace(0, len(column) - 1, min(most, len(column))).round().astype(np.int64)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: NDArray[np.int64]) -> NDArray:
        return self._column[self.rows[rows]]


class Derived(NamedTuple):
    """A JSON value that a method computes from the data, and that all trials share."""

    key: str  # a hash of all that decides the value
    compute: Callable[[], Any]


@dataclass(frozen=True, kw_only=True)
class Needs:
    """The costly arrays that a method asks for, so that no trial pays for one that it ignores."""

    image_labels: bool = False
    pseudo_reports: bool = False
    report_encoder: TextEncoder | None = None  # asks for the reports' tokens, as it encodes them
    report_labels: bool = False
    given_report_labels: bool = False
    summaries: bool = False
    recombined: int = 0  # so many recombined reports take the place of the real ones' arrays
    derived: Mapping[str, Derived] = field(default_factory=dict)  # by a name for its cache folder


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingImages:
    """The readable training images. Their rows have no link to those of the reports."""

    inputs: NDArray  # uint8 [N, side, side], or a frozen backbone's float16 [N, patches, channels]
    findings: "list[Findings]"  # in the data set's own schema
    patients: list[str]  # where they are not known, each study is its own
    source: str  # the data set's name
    schema: str  # of `findings`, or "" if there are none
    finding_names: set[str]  # all that the data set's training images have, unreadable ones too
    labels: NDArray[np.float32]  # [N, 14]: `findings` as CheXpert observations; NaN is unknown
    pseudo_reports: PaddedTokens


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingReports:
    """The unpaired training reports.

    With `Needs.recombined`, the arrays from `tokens` to `summaries` have a row for each recombined
    report instead.
    """

    texts: list[str]
    sources: list[str]  # the name of each report's data set
    findings: "list[Findings]"  # as its data set gives them
    given_labels: NDArray[np.float32]  # [M, 14]: `findings` as observations; NaN is unknown
    tokens: PaddedTokens
    noisy_tokens: PaddedTokens | None = None  # the encoder's copy of each recombined report
    labels: NDArray[np.bool_]  # [M, 14]: the observations that the built-in labeller finds stated
    summaries: PaddedTokens  # `labels` as pseudo-reports


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingPairs:
    """Training images, row for row with their own reports."""

    inputs: NDArray  # [P, ...], of the same kind as `TrainingImages.inputs`
    texts: list[str]
    tokens: PaddedTokens
    labels: NDArray[np.bool_] = NOT_ASKED  # [P, 14], as `TrainingReports.labels`


@dataclass(frozen=True, kw_only=True, eq=False)
class Prepared:
    """All that a method trains on. An array that its `Needs` did not ask for is None."""

    images: TrainingImages
    reports: TrainingReports
    pairs: TrainingPairs | None  # None unless `pairs.share` is above 0
    vocabulary: Vocabulary
    phrases: "Phrasebook"
    validated_on: str  # the validation set's name, and nothing of its content
    derived: Mapping[str, Any]  # the values of `Needs.derived`
