"""A corpus as the arrays that one configuration trains on and is evaluated on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from medcycle.model.config import ImageSettings, TextSettings, TrialConfig
from medcycle.model.data.features import cached_features
from medcycle.model.data.images import cached_pixels
from medcycle.model.data.pseudo_reports import pseudo_report
from medcycle.model.data.records import Corpus
from medcycle.model.data.vocabulary import Vocabulary
from medcycle.model.pretrained import weights_file
from medcycle.model.streams import PaddedTokens, Stream


@dataclass(frozen=True)
class ImageStore:
    """Gives a corpus's images as the backbone takes them: pixels, or its own frozen features."""

    corpus: Corpus
    settings: ImageSettings
    cache: Path

    def pixels(self, paths: list[Path]) -> np.memmap:
        return cached_pixels(paths, self.corpus.digests, self.settings.resize, self.cache)

    def __call__(self, paths: list[Path]) -> np.memmap:
        pixels = self.pixels(paths)
        if self.settings.frozen and (weights := weights_file(self.settings)):
            return cached_features(pixels, self.settings, weights, self.cache)
        return pixels

    def fill(self) -> None:
        """Decodes every image now, so that a bad one is found before any training."""
        self([image.path for image in self.corpus.images])
        for part in (self.corpus.val, *self.corpus.tests):
            self([case.path for case in part.cases])


def training_vocabulary(corpus: Corpus, config: TrialConfig) -> Vocabulary:
    return Vocabulary.from_reports((r.text for r in corpus.reports), config.text.min_count)


def training_streams(
    store: ImageStore, vocabulary: Vocabulary, text: TextSettings
) -> dict[str, Stream]:
    images, reports = store.corpus.images, store.corpus.reports
    label_sets: dict[object, int] = {}
    numbers = [label_sets.setdefault(image.findings, len(label_sets)) for image in images]

    def tokens(*wordings: list[str]) -> PaddedTokens:
        return PaddedTokens(np.stack([vocabulary.encode(w, text.max_tokens) for w in wordings], 1))

    pseudo_reports = [
        [pseudo_report(image.findings, seed=f"{image.study} {wording}") for image in images]
        for wording in range(text.pseudo_wordings)
    ]
    return {
        "images": Stream(
            {
                "images": store([image.path for image in images]),
                "pseudo_reports": tokens(*pseudo_reports),
                "label_sets": np.array(numbers),
            }
        ),
        "reports": Stream({"reports": tokens([report.text for report in reports])}),
    }
