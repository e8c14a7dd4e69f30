"""Scores reports against references, under conventions that every result names."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path
from threading import RLock
from typing import Self

import numpy as np

from medcycle import __version__
from medcycle.errors import InputError, unknown_name
from medcycle.model.labels import load_labeller
from medcycle.model.labels.language import is_missing
from medcycle.model.labels.markup import prose
from medcycle.model.labels.remembering import remembered_labels
from medcycle.model.labels.schema import FINDINGS, OBSERVATIONS, POSITIVE, UNCERTAIN
from medcycle.model.labels.sentences import is_readable
from medcycle.model.scoring import language
from medcycle.model.scoring.cleaning import CLEANING, UNKNOWN_WORD, clean_report, spaced_as
from medcycle.model.scoring.clinical import COLUMNS, Flags
from medcycle.model.scoring.corpus import BLEU_COUNTS, Floats
from medcycle.model.scoring.defects import RULES, defects, rules_version
from medcycle.model.scoring.meteor import Meteor, MeteorUnavailable
from medcycle.model.scoring.statistics import Statistics, numbered
from medcycle.registry import Addition, additions

# The label values that count as "present" under each treatment of uncertain labels.
UNCERTAIN_POLICIES = {"negative": (POSITIVE,), "positive": (POSITIVE, UNCERTAIN)}
QUICK_METRICS = (
    *("bleu_1", "bleu_2", "bleu_3", "bleu_4", "ce_precision", "ce_recall", "ce_f1"),
    *("findings_f1", "findings_lift", "distinct_share", *RULES),
)
SLOW_METRICS = ("meteor", "rouge_l", "cider", "sacrebleu")
COLLAPSED_SHARE = 0.9
# R2Gen's limits of 60 and 100 ids include a start marker.
R2GEN_LIMITS = {
    "iu_xray": {"min_count": 3, "max_tokens": 59},
    "mimic_cxr": {"min_count": 10, "max_tokens": 99},
}
_CACHED_REPORTS = 50_000
_IN_A_PLUGIN = RLock()  # a sweep scores on two threads, and a user's metric may not expect it


@dataclass(frozen=True)
class ReferenceCut:
    """R2Gen's handling of references for the language metrics."""

    words: frozenset[str]  # any other word becomes <unk>
    max_tokens: int

    def __post_init__(self) -> None:
        if self.max_tokens < 1:
            raise InputError(f"References cannot be cut to {self.max_tokens} tokens.")

    @classmethod
    def from_training(cls, reports: Sequence[str], *, min_count: int, max_tokens: int) -> Self:
        counts = Counter(word for report in reports for word in clean_report(report).split())
        return cls(frozenset(word for word, n in counts.items() if n >= min_count), max_tokens)

    def apply(self, cleaned: str) -> str:
        tokens = cleaned.split()[: self.max_tokens]
        return " ".join(token if token in self.words else UNKNOWN_WORD for token in tokens)

    @property
    def signature(self) -> str:
        return f"cut{self.max_tokens}-words{len(self.words)}-{_digest(sorted(self.words))[:8]}"


@dataclass(frozen=True)
class Conventions:
    labeller: str = "builtin"  # what `load_labeller` takes
    uncertain: str = "negative"  # what an uncertain label counts as, on both sides
    references: ReferenceCut | None = None  # None scores whole references

    def __post_init__(self) -> None:
        if self.uncertain not in UNCERTAIN_POLICIES:
            raise unknown_name("policy for uncertain labels", self.uncertain, UNCERTAIN_POLICIES)


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, float]
    signature: str
    sacrebleu_signature: str
    warnings: list[str]
    statistics: Statistics


class Scorer:
    """Use it in a `with` block: all its calls share one Java process. It is not thread-safe.

    Texts are raw, and aligned by position. `meteor=False` leaves METEOR out and never starts Java;
    scorers that are given one `Meteor` share its process.
    """

    def __init__(
        self, conventions: Conventions | None = None, *, meteor: Meteor | bool = True
    ) -> None:
        self.conventions = conventions or Conventions()
        self._labeller = load_labeller(self.conventions.labeller)
        self._meteor = Meteor() if meteor is True else meteor or None
        self._added = additions("metric")
        self._meteor_warning: str | None = None
        self._labels: dict[str, Flags] = {}
        self._clean = lru_cache(maxsize=_CACHED_REPORTS)(_cleaned)
        self._readable = lru_cache(maxsize=_CACHED_REPORTS)(is_readable)
        self._defects = lru_cache(maxsize=_CACHED_REPORTS)(defects)
        self._cleaned_set = lru_cache(maxsize=1)(_cleaned_set)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._meteor is not None:
            self._meteor.close()

    def for_another_thread(self) -> "Scorer":
        return Scorer(self.conventions, meteor=self._meteor or False)

    @cached_property
    def signature(self) -> str:
        cut = self.conventions.references
        return (
            f"clean:{CLEANING}|labeller:{self._labeller.signature}"
            f"|uncertain:{self.conventions.uncertain}|average:macro-occurring"
            f"|references:{cut.signature if cut else 'full'}|defects:{rules_version()}"
            + "".join(f"|{k}:{one.version or one.digest[:8]}" for k, one in self._added.items())
            + f"|versions:medcycle-{__version__},pycocoevalcap-{version('pycocoevalcap')}"
        )

    def quick(
        self,
        predictions: Sequence[str],
        references: Sequence[str],
        also: Sequence[str] = (),
        training_reports: Sequence[str] | None = None,
    ) -> dict[str, float]:
        """The QUICK_METRICS, cheap enough for every epoch, and where they are defined
        `normal_recall` and those of `also`. They equal what `score` gives."""
        found = self.statistics(
            predictions, references, training_reports=training_reports, slow=also
        )
        metrics = found.metrics()
        names = (*QUICK_METRICS, "normal_recall", *also)
        return {name: metrics[name] for name in names if name in metrics}

    def score(
        self,
        predictions: Sequence[str],
        references: Sequence[str],
        *,
        groups: Sequence[str] | None = None,
        training_reports: Sequence[str] | None = None,
    ) -> Scores:
        """Every metric. `groups` names each report's patient or study, for the intervals."""
        statistics = self.statistics(
            predictions, references, groups=groups, training_reports=training_reports
        )
        warnings = _warnings(statistics)
        if statistics.meteor is None and self._meteor_warning is not None:
            warnings.append(self._meteor_warning)
        return Scores(
            statistics.metrics(),
            self.signature,
            language.sacrebleu_signature(),
            warnings,
            statistics,
        )

    def statistics(
        self,
        predictions: Sequence[str],
        references: Sequence[str],
        *,
        groups: Sequence[str] | None = None,
        training_reports: Sequence[str] | None = None,
        slow: Collection[str] | None = None,
    ) -> Statistics:
        """Per-report statistics for BLEU, the clinical metrics, the defects, and those named in
        `slow`: by default all others, plug-ins' too."""
        slow = (*SLOW_METRICS, *self._added) if slow is None else slow
        _check(predictions, references, groups)
        cleaned = [self._clean(text) for text in predictions]
        targets = self.scored_references(references)
        spaced = cleaned, targets
        if self.conventions.references:
            spaced = [*map(spaced_as, predictions, cleaned)], [*map(spaced_as, references, targets)]
        copied = None
        if training_reports is not None:
            training = self._cleaned_set(tuple(training_reports))
            copied = np.array([text in training for text in cleaned])
        return Statistics(
            signature=self.signature,
            references_digest=_digest([self._clean(text) for text in references]),
            groups=numbered(range(len(references)) if groups is None else groups),
            wordings=numbered(cleaned),
            predicted=self.observations(predictions),
            expected=self.observations(references),
            unread=~np.column_stack([self.readable(predictions), self.readable(references)]),
            bleu=language.bleu_counts(cleaned, targets),
            meteor=self._meteor_counts(cleaned, targets) if "meteor" in slow else None,
            rouge_l=language.rouge_scores(*spaced) if "rouge_l" in slow else None,
            cider=language.cider_scores(cleaned, targets) if "cider" in slow else None,
            sacrebleu=_sacrebleu_counts(predictions, references) if "sacrebleu" in slow else None,
            copied=copied,
            defects=np.array([self._defects(text) for text in predictions]),
            added={
                name: values
                for name, one in self._added.items()
                if name in slow and (values := _added(one, predictions, references)) is not None
            },
        )

    def scored_references(self, references: Sequence[str]) -> list[str]:
        """The references as pycocoevalcap's metrics see them."""
        cleaned = [self._clean(text) for text in references]
        if not any(cleaned):
            raise InputError("There is nothing to score against: no reference has any text.")
        cut = self.conventions.references
        return [cut.apply(text) for text in cleaned] if cut else cleaned

    def remember_labels(self, references: Sequence[str], cache: Path) -> None:
        """Takes their labels from a cache that all trials share, and fills it if need be."""
        labels = remembered_labels(self._labeller, references, cache)
        stated = UNCERTAIN_POLICIES[self.conventions.uncertain]
        self._labels.update(zip(references, np.isin(labels, stated), strict=True))

    def observations(self, reports: Sequence[str]) -> Flags:
        """[N, 14]: which observations each report counts as stating."""
        if len(self._labels) > _CACHED_REPORTS:
            self._labels.clear()
        if new := [text for text in dict.fromkeys(reports) if text not in self._labels]:
            stated = UNCERTAIN_POLICIES[self.conventions.uncertain]
            self._labels.update(zip(new, np.isin(self._labeller.label(new), stated), strict=True))
        return np.array([self._labels[text] for text in reports])

    def readable(self, reports: Sequence[str]) -> Flags:
        """[N]: which reports a labeller can read. The others are missing or not English."""
        return np.array([self._readable(text) for text in reports])

    def _meteor_counts(self, predictions: list[str], references: list[str]) -> Floats | None:
        try:
            return self._meteor.counts(predictions, references) if self._meteor else None
        except MeteorUnavailable as error:
            self._meteor_warning = str(error)
            return None


def metric_names() -> list[str]:
    """All that can be computed. An observation's own scores need a reference that states it."""
    stated, one = np.ones((1, len(OBSERVATIONS)), bool), np.zeros(1, np.int64)
    cheap = Statistics(
        signature="",
        references_digest="",
        groups=one,
        wordings=one,
        predicted=stated,
        expected=stated,
        bleu=np.ones((1, BLEU_COUNTS)),
    )
    others = ("normal_recall", *SLOW_METRICS, "copied_share", *RULES)
    return [*cheap.metrics(), *others, *additions("metric")]


def lower_is_better() -> list[str]:
    return [
        "copied_share",
        *RULES,
        *(name for name, one in additions("metric").items() if one.lower_is_better),
    ]


def _added(
    metric: Addition, predictions: Sequence[str], references: Sequence[str]
) -> Floats | None:
    """Imported scores have no values for reports that their tool never saw."""
    if metric.plugin:
        return plugin_values(metric, predictions, references)
    return metric.target(predictions, references)


def plugin_values(
    metric: Addition, predictions: Sequence[str], references: Sequence[str]
) -> Floats:
    name = f"The metric {metric.name} of {metric.plugin}"
    try:
        with _IN_A_PLUGIN:
            given = metric.target(list(predictions), list(references))
            values = np.array(list(given) if isinstance(given, Iterator) else given)
    except Exception as error:
        raise InputError(f"{name} failed. {type(error).__name__}: {error}") from error
    numbers = values.shape == (len(predictions),) and values.dtype.kind in "biuf"
    if not (numbers and np.isfinite(values).all()):
        raise InputError(
            f"{name} must give one finite number for each report. For {len(predictions)} reports "
            f"it gave {repr(given)[:80]}."
        )
    return values.astype(float)


def _check(
    predictions: Sequence[str], references: Sequence[str], groups: Sequence[str] | None
) -> None:
    for name, texts in (("predictions", predictions), ("references", references)):
        # One string is a sequence too, and would be scored letter by letter.
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise InputError(f"The {name} must be a list of strings, one for each report.")
    for name, items in (("predictions", predictions), ("groups", groups)):
        if items is not None and len(items) != len(references):
            raise InputError(f"There are {len(items)} {name} for {len(references)} references.")


def _warnings(statistics: Statistics) -> list[str]:
    warnings = []
    total, commonest = len(statistics), np.bincount(statistics.wordings).max()
    if total > 1 and commonest >= COLLAPSED_SHARE * total:
        warnings.append(
            f"The model has collapsed: it wrote the same report for {commonest} of {total} images."
        )
    assert statistics.unread is not None
    for column, side in enumerate(("predictions", "references")):
        empty = statistics.bleu[:, column] == 0
        if empty.any():
            warnings.append(f"{empty.sum()} of {total} {side} are empty.")
        if foreign := np.count_nonzero(statistics.unread[:, column] & ~empty):
            warnings.append(
                f"{foreign} of {total} {side} describe no image in English, so they have no labels."
            )
    if statistics.unread[:, 1].all():
        warnings.append("No reference has labels, so the clinical metrics are left out.")
    elif not statistics.expected[:, COLUMNS[len(FINDINGS)]].any():
        warnings.append("No reference states a finding, so findings_f1 and findings_lift are 0.")
    return warnings


def _cleaned(report: str) -> str:
    """A missing report, such as "nan", is scored as an empty one."""
    return "" if _scores_as_empty(report) else clean_report(report)


def _scores_as_empty(report: str) -> bool:
    """True of a missing report. A decoder's string of placeholders and full stops is not one:
    pycocoevalcap scores those tokens, and so do we."""
    tokens = report.split()
    is_decoded = len(tokens) > 1 and set(tokens) <= {UNKNOWN_WORD, "xxxx", "."}
    return is_missing(report) and not is_decoded


def _sacrebleu_counts(predictions: Sequence[str], references: Sequence[str]) -> Floats:
    written, wanted = (
        ["" if _scores_as_empty(text) else prose(text) for text in side]
        for side in (predictions, references)
    )
    return language.sacrebleu_counts(written, wanted)


def _cleaned_set(reports: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(_cleaned, set(reports))) - {""}


def _digest(texts: list[str]) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()
