"""Encodes reports and pseudo-reports as tokens, once for all trials.

Tokens are int32 [rows, wordings, text.max_tokens].
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from medcycle.model.config.trial import TextSettings
from medcycle.model.data.caching import cached_array, cached_json, table_digest
from medcycle.model.data.corpus.phrases import Phrasebook
from medcycle.model.data.corpus.selection import CLEANING_CODE
from medcycle.model.data.findings import unpack
from medcycle.model.data.text.observations import Labels
from medcycle.model.data.text.pseudo_reports import SentenceBank, pseudo_report
from medcycle.model.data.text.recombination import Recombiner
from medcycle.model.data.text.vocabulary import TextEncoder, Vocabulary, sentences_of
from medcycle.model.files import code_digest, digest
from medcycle.model.labels import load_labeller
from medcycle.model.networks.tokens import UNKNOWN
from medcycle.model.progress import tracked
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.defects import DEFECTS_VERSION, has_placeholder, has_prior

CACHE_FORMAT = 1
# The modules whose code decides the tokens.
TOKEN_CODE = (
    "data.corpus.phrases",
    "data.findings",
    "data.text.observations",
    "data.text.pseudo_reports",
    "data.text.tokens",
    "data.text.vocabulary",
    "labels.schema",
    "networks.tokens",
    *CLEANING_CODE,
)
Tokens = NDArray[np.int32]


@dataclass(frozen=True)
class Tokenizer:
    """Encodes texts with one vocabulary, and keeps each result in the cache."""

    vocabulary: Vocabulary
    settings: TextSettings
    cache: Path

    def reports(self, texts: Sequence[str], encoder: TextEncoder = Vocabulary.encode) -> Tokens:
        """Encodes real reports, each in its one wording."""
        table = pl.Series("text", texts, pl.String).to_frame()
        rules = self.settings.plain and DEFECTS_VERSION
        return self._cached(table, [rules], lambda: [self._trained_on(texts)], encoder)

    def pseudo_reports(self, table: pl.DataFrame, phrases: Phrasebook) -> Tokens:
        """Encodes each row's `translation` if it has one, and else its `labels` put into words."""
        table = table.select("study", "labels", "translation")
        count = self.settings.pseudo_wordings

        def wording(number: int) -> list[str]:
            rows = tracked(table.iter_rows(), len(table), "Wording pseudo-reports")
            return [
                translation or pseudo_report(unpack(labels), f"{study} {number}", phrases)
                for study, labels, translation in rows
            ]

        return self._cached(table, [phrases.digest, count], lambda: [*map(wording, range(count))])

    def real_sentences(
        self, studies: pl.Series, labels: Labels, reports: Sequence[str], phrases: Phrasebook
    ) -> Tokens:
        """Encodes each study's labels as a pseudo-report made of sentences from `reports`."""
        count = self.settings.pseudo_wordings

        def wordings() -> list[list[str]]:
            bank = SentenceBank(self._trained_on(reports), phrases)
            rows = list(zip(labels, studies, strict=True))
            return [[bank.say(row, f"{study} {n}") for row, study in rows] for n in range(count)]

        table = pl.DataFrame(labels, orient="row").with_columns(studies)
        rules = self.settings.plain and DEFECTS_VERSION
        key = [digest(reports), load_labeller().signature, phrases.digest, count, rules]
        return self._cached(table, key, wordings)

    def recombine(self, reports: Sequence[str], count: int) -> tuple[list[str], list[str]]:
        """Returns the texts of so many recombined reports, and of their noisy copies."""
        limit = self.settings.max_tokens
        code = _code_with(Recombiner.__module__)
        key = digest(
            [digest(reports), count, limit, code, load_labeller().signature, DEFECTS_VERSION]
        )
        found = cached_json(
            self.cache, "recombined", key, lambda: Recombiner(reports, limit).draw(count)
        )
        return found["reports"], found["copies"]

    def _trained_on(self, reports: Sequence[str]) -> Sequence[str]:
        """Returns the reports as they are or, with `text.plain`, only their plain sentences."""
        if not self.settings.plain:
            return reports
        return [plain_sentences(report, self.vocabulary) for report in reports]

    def _cached(
        self,
        table: pl.DataFrame,
        key: list[object],
        wordings: Callable[[], Sequence[Sequence[str]]],
        encoder: TextEncoder = Vocabulary.encode,
    ) -> Tokens:
        """Encodes `wordings`, unless the cache has them. `table` and `key` must decide them."""
        limit = self.settings.max_tokens

        def encode() -> list[Tokens]:
            return [np.stack([encoder(self.vocabulary, texts, limit) for texts in wordings()], 1)]

        code = _code_with(encoder.__module__)
        how = [encoder.__name__, code, self.vocabulary.words, limit]
        if encoder is not Vocabulary.encode:  # a method's own encoder may label the sentences
            how.append(load_labeller().signature)
        name = digest([table_digest(table), key, how])
        file = self.cache / f"tokens-v{CACHE_FORMAT}" / f"{name}.npy"
        return np.asarray(cached_array(file, len(table), encode))


def _code_with(module: str) -> str:
    """Hashes the code that decides the tokens, together with one more module."""
    return code_digest(module, *(f"medcycle.model.{name}" for name in TOKEN_CODE))


def plain_sentences(report: str, vocabulary: Vocabulary) -> str:
    """Removes a report's sentences that hold a comparison, a placeholder or a rare word.

    One image cannot bear out a comparison, and the others would teach placeholders. A report that
    has no other sentence stays whole, since a beam search prefers an empty one if it has seen any.
    """
    kept = [
        sentence
        for sentence in sentences_of(clean_report(report))
        if not (has_prior(sentence) or has_placeholder(sentence))
        and UNKNOWN not in vocabulary.ids(sentence.split())
    ]
    return " ".join(f"{sentence.removesuffix(' .')}." for sentence in kept) or report
