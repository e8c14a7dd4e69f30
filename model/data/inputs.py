"""A corpus as the arrays that one configuration trains on and is evaluated on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from medcycle.model.config import TrialConfig
from medcycle.model.data.features import cached_features
from medcycle.model.data.images import cached_pixels
from medcycle.model.data.pseudo_reports import pseudo_report
from medcycle.model.data.records import (
    Corpus,
    EvaluationSet,
    Finding,
    ImageRecord,
    PairRecord,
    ReportRecord,
)
from medcycle.model.data.vocabulary import Vocabulary
from medcycle.model.pretrained import weights_file
from medcycle.model.streams import Column, PaddedTokens


def training_vocabulary(corpus: Corpus, config: TrialConfig) -> Vocabulary:
    return Vocabulary.from_reports((r.text for r in corpus.reports), config.text.min_count)


@dataclass(frozen=True)
class Inputs:
    """All that a method may train on, and the images that it is evaluated on."""

    corpus: Corpus
    config: TrialConfig
    cache: Path

    @property
    def missing(self) -> str | None:
        """If this configuration needs data that was not given, a line on how to give it."""
        return None

    @property
    def fingerprint(self) -> str:
        """Of all the data that decides this configuration's checkpoint, test sets aside."""
        return self.corpus.fingerprint

    @property
    def origin(self) -> dict[str, str]:
        """The data sets of the training `images` and `reports`, and the `translator` if any."""
        return {"images": self.corpus.val.name, "reports": self.corpus.val.name}

    @property
    def label_schema(self) -> str:
        """Of the findings of `images`."""
        return "phantom" if self.corpus.synthetic else "mesh"

    @property
    def report_schema(self) -> str:
        """Of the findings of `reports`; "" if their data set has no labels."""
        return self.label_schema

    def trimmed(self, rows: int) -> "Inputs":
        """With only the first rows of each part, to time a few steps on. The vocabulary stays."""
        corpus = self.corpus
        few = replace(
            corpus,
            images=corpus.images[:rows],
            reports=corpus.reports[:rows],
            pairs=corpus.pairs[:rows],
            val=replace(corpus.val, cases=corpus.val.cases[:rows]),
            tests=(),
        )
        trimmed = replace(self, corpus=few)
        vars(trimmed)["vocabulary"] = self.vocabulary
        return trimmed

    @property
    def images(self) -> Sequence[ImageRecord]:
        return self.corpus.images

    @property
    def reports(self) -> Sequence[ReportRecord]:
        return self.corpus.reports

    @property
    def pairs(self) -> Sequence[PairRecord]:
        """None unless the settings ask. A smaller share is part of every larger one."""
        count = math.ceil(round(self.config.pairs.share * len(self.corpus.pairs), 6))
        return self.corpus.pairs[:count]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return training_vocabulary(self.corpus, self.config)

    def tokens(self, *wordings: Sequence[str]) -> PaddedTokens:
        """A column of texts. Each argument words the same rows in another way."""
        limit = self.config.text.max_tokens
        return PaddedTokens(np.stack([self.vocabulary.encode(w, limit) for w in wordings], 1))

    def pseudo_reports(self) -> PaddedTokens:
        """Row for row with `images`."""
        return self.said([(image.study, image.findings) for image in self.images])

    def said(self, labelled: Sequence[tuple[str, Sequence[Finding]]]) -> PaddedTokens:
        """Each study's findings as a pseudo-report."""
        wordings = [
            [pseudo_report(findings, seed=f"{study} {wording}") for study, findings in labelled]
            for wording in range(self.config.text.pseudo_wordings)
        ]
        return self.tokens(*wordings)

    def image_column(self) -> Column:
        """`images` as the backbone takes them: pixels, or its own frozen features."""
        return self._for_backbone([image.path for image in self.images])

    def pair_column(self) -> Column:
        """The images of `pairs`, likewise. All shares read one cache file."""
        return self._for_backbone([pair.path for pair in self.corpus.pairs])[: len(self.pairs)]

    def case_column(self, part: EvaluationSet, *, pixels: bool = False) -> Column:
        """With `pixels`, even for a frozen backbone."""
        paths = [case.path for case in part.cases]
        return self._pixels(paths) if pixels else self._for_backbone(paths)

    def fill(self) -> list[str]:
        """Decodes every image now, so that a bad one is found before any training.

        Gives lines for the user on what was skipped.
        """
        self.image_column()
        if self.pairs:
            self.pair_column()
        for part in (self.corpus.val, *self.corpus.tests):
            self.case_column(part)
        return []

    def _pixels(self, paths: list[Path]) -> np.memmap:
        return cached_pixels(paths, self.corpus.digests, self.config.image.resize, self.cache)

    def _for_backbone(self, paths: list[Path]) -> np.memmap:
        pixels, settings = self._pixels(paths), self.config.image
        if settings.frozen and (weights := weights_file(settings)):
            return cached_features(pixels, settings, weights, self.cache)
        return pixels
