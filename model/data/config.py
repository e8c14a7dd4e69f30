"""The settings that choose a trial's training data."""

from dataclasses import dataclass

from medcycle.model.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class DataSettings(Settings):
    images: str = setting("", "Which of the --images sources to train on. Default: the only one")
