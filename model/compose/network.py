"""`compose` as a method: it learns in one step, and its checkpoint holds arrays and JSON."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from medcycle.errors import InputError
from medcycle.model.compose.composer import Composer
from medcycle.model.compose.config import ComposeConfig
from medcycle.model.compose.features import BATCH, Floats, chances_of, vectors
from medcycle.model.data.arrays import DataColumn, Needs, Prepared
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.interface.method import Method, Validate, Written
from medcycle.model.networks.backbone import Backbone
from medcycle.model.training.loop import Progress
from medcycle.model.training.loop_state import LoopState
from medcycle.registry import method

if TYPE_CHECKING:
    from medcycle.model.compose.learning import Learned


@method("compose")
class Compose(Method):
    config: ComposeConfig
    weights: Floats  # [features + 1, questions], the biases last
    composer: Composer
    quotes_reports = True

    @classmethod
    def defaults(cls, stored: Mapping[str, object]) -> ComposeConfig:
        return ComposeConfig()

    @classmethod
    def check(cls, selection: Selection, config: ComposeConfig) -> None:
        if config.pairs.share:
            raise InputError("compose learns from no pairs, so pairs.share must be 0.")
        if not selection.images.schema:
            raise InputError(f"compose needs labels, and {selection.images.name} has none.")

    def __init__(self, config: ComposeConfig, _: int, backbone: Backbone | None) -> None:
        super().__init__()
        self.config, self.backbone = config, None if config.image.backbone == "small" else backbone

    def needs(self, selection: Selection) -> Needs:
        return Needs(image_labels=True)

    def fit(self, data: Prepared) -> "Learned":
        from medcycle.model.compose.learning import learn  # a served model has no scikit-learn

        learned = learn(data, self.config, self.backbone)
        self.weights, self.composer = learned.weights, learned.composer
        return learned

    def learn(self, prepared: Prepared, validate: Validate, state: LoopState) -> Iterator[Progress]:
        self.fit(prepared)
        yield Progress(
            stage="learn", epoch=1, step=1, total_steps=1, losses={}, validation=validate()
        )

    def write(self, images: DataColumn, vocabulary: Vocabulary) -> list[Written]:
        return [Written(text, []) for x in self.vectors(images) for text in self.reports_of(x)]

    def vectors(self, images: DataColumn) -> Iterator[Floats]:
        """A batch at a time."""
        for start in range(0, len(images), BATCH):
            rows = np.arange(start, min(start + BATCH, len(images)))
            yield vectors(images, rows, self.backbone, self.config)

    def reports_of(self, vectors: Floats) -> list[str]:
        log_odds = vectors.astype(np.float64) @ self.weights[:-1] + self.weights[-1]
        return self.composer.reports(chances_of(log_odds))

    def state_dict(self, *arguments: Any, **options: Any) -> Any:
        text = bytearray(self.composer.model_dump_json().encode())
        return super().state_dict() | {
            "weights": torch.from_numpy(self.weights),
            "composer": torch.frombuffer(text, dtype=torch.uint8),
        }

    def load_state_dict(self, state_dict: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        state = dict(state_dict)
        self.weights = state.pop("weights").numpy()
        self.composer = Composer.model_validate_json(state.pop("composer").numpy().tobytes())
        return super().load_state_dict(state)
