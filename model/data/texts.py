"""Reports and pseudo-reports as tokens. Each array is worded and encoded once for all trials."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from medcycle.model.config.trial import TextSettings
from medcycle.model.data.caches import cached_array
from medcycle.model.data.observations import Labels
from medcycle.model.data.parts import code_digest
from medcycle.model.data.phrases import Phrasebook
from medcycle.model.data.pseudo_reports import pseudo_report
from medcycle.model.data.real_sentences import SentenceBank
from medcycle.model.data.records import unpack
from medcycle.model.data.rows import table_digest
from medcycle.model.data.streams import PaddedTokens
from medcycle.model.data.vocabulary import Vocabulary, sentences_of
from medcycle.model.files import digest
from medcycle.model.labels import load_labeller
from medcycle.model.networks.tokens import UNKNOWN
from medcycle.model.progress import tracked
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.defects import has_placeholder, has_prior, rules_version

CACHE_FORMAT = 1
MAKERS = (
    *("data.observations", "data.phrases", "data.pseudo_reports"),
    *("data.real_sentences", "data.records", "data.texts", "data.vocabulary"),
    *("labels.schema", "labels.lines", "labels.markup", "labels.structures"),
    *("scoring.cleaning", "networks.tokens"),
)


TextEncoder = Callable[[Vocabulary, Sequence[str], int], NDArray[np.int32]]


def plain(report: str, vocabulary: Vocabulary) -> str:
    """Without the sentences that one image cannot bear out, or that would teach a placeholder.

    A report that has no other stays whole: a beam search prefers an empty one if it has seen any.
    """
    kept = [
        sentence
        for sentence in sentences_of(clean_report(report))
        if not (has_prior(sentence) or has_placeholder(sentence))
        and UNKNOWN not in vocabulary.ids(sentence.split())
    ]
    return " ".join(f"{sentence.removesuffix(' .')}." for sentence in kept) or report


@dataclass(frozen=True)
class Texts:
    vocabulary: Vocabulary
    settings: TextSettings
    cache: Path

    def given(
        self, *wordings: Sequence[str], encoder: TextEncoder = Vocabulary.encode
    ) -> PaddedTokens:
        table = pl.DataFrame([pl.Series(f"{i}", w, pl.String) for i, w in enumerate(wordings)])
        if not self.settings.plain:
            return self._encoded(table, lambda: wordings, encoder=encoder)

        def words() -> list[list[str]]:
            return [[plain(text, self.vocabulary) for text in texts] for texts in wordings]

        return self._encoded(table, words, rules_version(), encoder=encoder)

    def from_phrases(self, table: pl.DataFrame, phrases: Phrasebook) -> PaddedTokens:
        """Each row's `text` if it has one, and else its `labels` in words."""
        text = pl.col("text") if "text" in table else pl.lit("")
        table = table.select("study", "labels", text.alias("text"))
        count, what = self.settings.pseudo_wordings, "Wording pseudo-reports"

        def words() -> list[list[str]]:
            return [
                [
                    text or pseudo_report(unpack(labels), f"{study} {wording}", phrases)
                    for study, labels, text in tracked(table.iter_rows(), len(table), what)
                ]
                for wording in range(count)
            ]

        return self._encoded(table, words, phrases.digest, count)

    def from_sentences(
        self, studies: pl.Series, labels: Labels, reports: list[str], phrases: Phrasebook
    ) -> PaddedTokens:
        """Each study's observations, in sentences of these reports."""
        count, is_plain = self.settings.pseudo_wordings, self.settings.plain

        def words() -> list[list[str]]:
            given = [plain(text, self.vocabulary) for text in reports] if is_plain else reports
            say = SentenceBank(given, phrases).say
            rows = list(zip(labels, studies, strict=True))
            return [[say(row, f"{study} {n}") for row, study in rows] for n in range(count)]

        table = pl.DataFrame(labels, orient="row").with_columns(studies)
        sources = [digest(reports), load_labeller().signature, phrases.digest]
        return self._encoded(table, words, sources, count, is_plain and rules_version())

    def _encoded(
        self,
        table: pl.DataFrame,
        wordings: Callable[[], Sequence[Sequence[str]]],
        *more: object,
        encoder: TextEncoder = Vocabulary.encode,
    ) -> PaddedTokens:
        """`table` and `more` are all that decides the wordings."""
        vocabulary, limit = self.vocabulary, self.settings.max_tokens

        def encode() -> NDArray[np.int32]:
            return np.stack([encoder(vocabulary, texts, limit) for texts in wordings()], 1)

        code = code_digest(encoder.__module__, *(f"medcycle.model.{name}" for name in MAKERS))
        may_label = encoder is not Vocabulary.encode
        how = [encoder.__name__, may_label and load_labeller().signature]
        key = digest([table_digest(table), more, how, vocabulary.words, limit, code])
        file = self.cache / f"tokens-v{CACHE_FORMAT}" / f"{key}.npy"
        return PaddedTokens(np.asarray(cached_array(file, len(table), lambda: [encode()])))
