"""Per-report statistics, from which numpy alone recomputes every metric. They hold no text.

Shapes: N reports, C corpora (resamples).
"""

import zipfile
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.scoring import corpus
from medcycle.model.scoring.auroc import finding_aurocs, macro_mean
from medcycle.model.scoring.clinical import (
    OBSERVATION_KEYS,
    Flags,
    clinical_metrics,
    findings_f1,
    undetected,
)
from medcycle.model.scoring.corpus import Floats
from medcycle.model.scoring.defects import RULES
from medcycle.model.scoring.details import KINDS, detail_accuracies
from medcycle.model.scoring.halves import HALF_METRICS

FORMAT_VERSION = 1
ADDED = "added."


@dataclass(frozen=True, kw_only=True, eq=False)
class Statistics:
    """The counts and labels of each scored report, from which every metric is computed."""

    signature: str
    references_digest: str  # of the references in their order: only equal ones can be paired
    groups: NDArray[np.int64]  # [N], patients or studies, numbered from 0
    wordings: NDArray[np.int64]  # [N], equal where the cleaned predictions are
    predicted: Flags  # [N, 14], observations that the prediction states
    expected: Flags  # [N, 14], observations that the reference states
    # [N, 2], the prediction and the reference are missing or not English; older files have none
    unread: Flags | None = None
    bleu: Floats  # [N, corpus.BLEU_COUNTS]
    # None where the metric was not computed.
    meteor: Floats | None = None  # [N, corpus.METEOR_COUNTS]
    rouge_l: Floats | None = None  # [N]
    cider: Floats | None = None  # [N]; a resample keeps the whole test set's n-gram weights
    sacrebleu: Floats | None = None  # [N, corpus.BLEU_COUNTS]
    copied: Flags | None = None  # [N], the prediction is a training report
    defects: Flags | None = None  # [N, 4], by the RULES; older files have none
    probed: Flags | None = None  # [N, 14], what a probe sees in the model's vector of the image
    rewritten: Flags | None = None  # [N, 14], what the model states when it is given the reference
    probabilities: Floats | None = None  # [N, 13], by the model's classifier; NaN if it lacks one
    details: Floats | None = None  # [N, 4], as `details.detail_counts` gives them
    added: Mapping[str, Floats] = field(default_factory=dict)  # [N] for each plug-in's metric

    def __len__(self) -> int:
        return len(self.groups)

    def metrics(self) -> dict[str, float]:
        """Computes every metric that is defined on these reports."""
        values = self.weighted_metrics(np.ones((1, len(self))))
        metrics = {name: float(value[0]) for name, value in values.items() if ~np.isnan(value[0])}
        metrics["distinct_share"] = len(np.unique(self.wordings)) / len(self)
        for column, key in enumerate(OBSERVATION_KEYS):
            metrics[f"{key}_support"] = float(self.expected[:, column].sum())
            metrics[f"{key}_predicted"] = float(self.predicted[:, column].sum())
        if self.details is not None:
            supports = self.details.sum(axis=0)[len(KINDS) :].tolist()
            metrics |= {f"{kind}_support": n for kind, n in zip(KINDS, supports, strict=True)}
        if self.probabilities is not None:
            areas = zip(OBSERVATION_KEYS[1:], self._aurocs(np.ones((1, len(self))))[0], strict=True)
            metrics |= {f"{key}_auroc": float(area) for key, area in areas if ~np.isnan(area)}
        return metrics

    @property
    def undetected(self) -> list[str]:
        """The findings that no prediction states together with its reference."""
        return undetected(self.predicted, self.expected)

    def _aurocs(self, weights: Floats) -> Floats:
        """Returns each finding's AUROC [C, 13], without the references that have no labels."""
        assert self.probabilities is not None
        is_read = True if self.unread is None else ~self.unread[:, 1]
        return finding_aurocs(
            self.probabilities, self.expected[:, 1:], np.asarray(weights) * is_read
        )

    def weighted_metrics(self, weights: Floats) -> dict[str, Floats]:
        """Computes the metrics that can be resampled, as [C], with the reports weighted.

        `weights` [C, N] says how often each report counts in each resample.
        """
        bleus = corpus.bleu(weights @ self.bleu).T
        metrics = {f"bleu_{order}": values for order, values in enumerate(bleus, start=1)}
        if self.meteor is not None:
            metrics["meteor"] = corpus.meteor(weights @ self.meteor)
        means = {"rouge_l": self.rouge_l, "cider": self.cider, "copied_share": self.copied}
        if self.defects is not None:
            means.update(zip(RULES, self.defects.T, strict=True))
        for name, values in {**means, **self.added}.items():
            if values is not None:
                metrics[name] = weights @ values / weights.sum(axis=1)
        if self.sacrebleu is not None:
            metrics["sacrebleu"] = corpus.sacrebleu(weights @ self.sacrebleu)
        for name, flags in zip(HALF_METRICS, (self.probed, self.rewritten), strict=True):
            if flags is not None:
                metrics[name] = findings_f1(flags, self.expected, weights, self.unread)
        if self.details is not None:
            metrics |= detail_accuracies(self.details, weights)
        if self.probabilities is not None:
            # A resample that misses a rare finding must still average the same findings.
            areas, whole = self._aurocs(weights), self._aurocs(np.ones((1, len(self.expected))))
            metrics["auroc"] = macro_mean(np.where(np.isnan(areas), whole, areas))
        return metrics | clinical_metrics(self.predicted, self.expected, weights, self.unread)

    def save(self, path: Path | str) -> None:
        """Writes a NumPy .npz archive, without pickles, under exactly this name."""
        arrays: dict[str, Any] = {
            name: value for name, value in vars(self).items() if value is not None
        }
        arrays |= {ADDED + name: values for name, values in arrays.pop("added").items()}
        with Path(path).open("wb") as file:
            np.savez_compressed(file, format_version=FORMAT_VERSION, **arrays)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Reads a file that `save` wrote. Raises InputError for any other file or format."""
        try:
            with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as archive:
                version = int(archive["format_version"])
                if version != FORMAT_VERSION:
                    raise InputError(
                        f"{path} holds statistics in format {version}, and this version of "
                        f"medcycle reads format {FORMAT_VERSION}."
                    )
                arrays = {f.name: archive[f.name] for f in fields(cls) if f.name in archive}
                added = {k.removeprefix(ADDED): archive[k] for k in archive if k.startswith(ADDED)}
            return cls(**{k: a if a.ndim else a.item() for k, a in arrays.items()}, added=added)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is not a file of medcycle's score statistics.") from error


def numbered(items: Iterable[Hashable]) -> NDArray[np.int64]:
    """Numbers the items from 0 in order of first appearance, giving equal items equal numbers."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items], dtype=np.int64)
