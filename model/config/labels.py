"""The settings of `shared_labels.py`, for a method with one classifier of images and reports."""

from dataclasses import dataclass
from typing import Literal

from medcycle.model.config.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class SharedLabelSettings(Settings):
    reports: Literal["labeller", "data"] = setting(
        "labeller", "Report labels are the built-in labeller's, or the data set's own"
    )
    classes: int = setting(
        14, "Outputs of the classifier; more only for a larger schema of your own", least=14
    )
