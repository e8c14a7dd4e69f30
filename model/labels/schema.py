"""The 14 CheXpert observations, their four values, and what a labeller is."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Final, Protocol

if TYPE_CHECKING:  # cleaning a report imports this package, and needs no numpy
    import numpy as np
    from numpy.typing import NDArray

# In the order of CheXpert's train.csv. Other files use other orders, so join by name.
OBSERVATIONS: Final[tuple[str, ...]] = (
    "No Finding",
    "Enlarged Cardiomediastinum",
    "Cardiomegaly",
    "Lung Opacity",
    "Lung Lesion",
    "Edema",
    "Consolidation",
    "Pneumonia",
    "Atelectasis",
    "Pneumothorax",
    "Pleural Effusion",
    "Pleural Other",
    "Fracture",
    "Support Devices",
)
FINDINGS: Final[tuple[str, ...]] = OBSERVATIONS[1:]
# The five of the CheXpert competition, over which F1-5 is taken.
COMPETITION_FINDINGS: Final[tuple[str, ...]] = (
    "Cardiomegaly",
    "Edema",
    "Consolidation",
    "Atelectasis",
    "Pleural Effusion",
)

POSITIVE: Final = 1
NEGATIVE: Final = 0
UNCERTAIN: Final = -1
UNMENTIONED: Final = -2


class Labeller(Protocol):
    """Turns reports into the 14 observations."""

    @property
    def signature(self) -> str:
        """The labeller's name and version. It holds no space and no `|`.

        Two labellers with the same signature give the same labels.
        """

    def label(self, reports: Sequence[str]) -> "NDArray[np.int8]":
        """Returns the reports' labels as [reports, 14], in the order of OBSERVATIONS."""
