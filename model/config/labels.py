"""The settings of a classifier that labels both images and reports."""

from dataclasses import dataclass
from typing import Literal

from medcycle.model.config.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class SharedLabelSettings(Settings):
    """Where the shared classifier's report labels come from, and how many labels it predicts."""

    reports: Literal["labeller", "data"] = setting(
        "labeller", "Where report labels come from: the built-in labeller, or the data set"
    )
    classes: int = setting(
        14, "Number of the classifier's outputs. Raise it if your data has more labels", least=14
    )
