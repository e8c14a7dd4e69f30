"""`compose` as a method: it learns in one step, and its checkpoint holds arrays and JSON."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from medcycle.errors import InputError
from medcycle.model.compose.config import ComposeConfig
from medcycle.model.compose.editor import Composer
from medcycle.model.compose.features import BATCH, Floats, linear_classifier, pooled, sigmoid
from medcycle.model.data.arrays import DataColumn, Needs, Prepared
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.decoding.decoder import Written
from medcycle.model.interface.classifier import FindingClassifier
from medcycle.model.interface.method import OneStepMethod, in_batches
from medcycle.model.labels.schema import FINDINGS
from medcycle.model.networks.backbone import Backbone
from medcycle.model.training.tensor_files import tensor_to_text, text_to_tensor
from medcycle.registry import method

if TYPE_CHECKING:
    from medcycle.model.compose.classifier import Learned


@method("compose")
class Compose(OneStepMethod):
    """Predicts findings with a linear classifier, and words them with sentences of real reports."""

    config_class = ComposeConfig
    config: ComposeConfig
    weights: Floats  # [features + 1, questions], the biases last
    composer: Composer

    @classmethod
    def check(cls, selection: Selection, config: ComposeConfig) -> None:
        if config.pairs.share:
            raise InputError("compose learns from no pairs, so pairs.share must be 0.")
        if not selection.images.schema:
            raise InputError(f"compose needs labels, and {selection.images.name} has none.")

    def __init__(
        self, config: ComposeConfig, vocabulary: object, backbone: Backbone | None
    ) -> None:
        super().__init__()
        self.config = config
        self.backbone = None if config.image.backbone == "small" else backbone

    def needs(self, selection: Selection) -> Needs:
        return Needs(image_labels=True)

    def fit(self, data: Prepared) -> "Learned":
        """Fits the classifier and the editor, and returns all that was learned."""
        from medcycle.model.compose.classifier import learn  # a served model has no scikit-learn

        learned = learn(data, self.config, self.backbone)
        self.weights = learned.weights
        self.composer = learned.composer
        return learned

    def write(self, images: DataColumn) -> list[Written]:
        return [Written(text, []) for x in self.vectors(images) for text in self.reports_of(x)]

    def vectors(self, images: DataColumn) -> Iterator[Floats]:
        """Yields the images' feature vectors, a batch at a time."""
        for batch in in_batches(images, BATCH):
            yield pooled(torch.from_numpy(batch), self.backbone, self.config).cpu().numpy()

    def reports_of(self, vectors: Floats) -> list[str]:
        """Writes a report for each feature vector."""
        log_odds = vectors.astype(np.float64) @ self.weights[:-1] + self.weights[-1]
        return self.composer.reports(sigmoid(log_odds))

    def finding_classifier(self) -> FindingClassifier:
        weights = np.zeros((len(self.weights), len(FINDINGS)), np.float32)
        weights[-1] = np.nan
        for question, own in zip(self.composer.questions, self.weights.T, strict=True):
            if question.is_finding:
                weights[:, FINDINGS.index(question.subject)] = own
        return linear_classifier(torch.from_numpy(weights), self.backbone, self.config)

    def state_dict(self, *arguments: Any, **options: Any) -> Any:
        """Returns the backbone's tensors, the classifier's weights, and the composer as JSON."""
        return super().state_dict() | {
            "weights": torch.from_numpy(self.weights),
            "composer": text_to_tensor(self.composer.model_dump_json()),
        }

    def load_state_dict(self, state_dict: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        state = dict(state_dict)
        self.weights = state.pop("weights").numpy()
        self.composer = Composer.model_validate_json(tensor_to_text(state.pop("composer")))
        return super().load_state_dict(state)
