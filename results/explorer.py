"""The data of the report's cases, as JSON for `formats/cases.js`.

Each distinct sentence and image stands in it once, and a set of findings is a number with a bit
for each. That keeps a page of thousands of cases and many runs quick to open.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from medcycle.model.labels.builtin import BuiltinLabeller
from medcycle.model.labels.schema import FINDINGS, NEGATIVE, POSITIVE, UNCERTAIN
from medcycle.model.scoring.clinical import Flags
from medcycle.results import store
from medcycle.results.pictures import ImageReader, pictures
from medcycle.results.recorded.sweeps import finished
from medcycle.results.tables.cases import DEFECTS, RunCases
from medcycle.results.tables.headings import set_name
from medcycle.results.tables.measurements import Measurements
from medcycle.results.tables.summary import contenders

SIDE = 320  # pixels of an embedded image
QUALITY = 80
_SENTENCE = re.compile(r"(?s).+?(?:[.;!?](?!\d)\s*|$)")


@dataclass
class Explorer:
    """Collects the cases of one page. Without `patient_data`, real cases give only their counts."""

    patient_data: bool
    is_sensitive: bool = False
    _sets: list[dict[str, Any]] = field(default_factory=list)
    _sentences: dict[str, int] = field(default_factory=dict)
    _urgency: dict[str, float] = field(default_factory=dict)  # by image; the lowest are embedded

    def add(self, measurements: Measurements) -> list[dict[str, Any]]:
        """Adds a sweep's runs on each test set, or else on validation. Returns those sets."""
        sweep = measurements.sweep
        ranking = sweep.training.ranking
        ranked = (
            sorted(
                zip(c.trained, c.runs, strict=True),
                key=lambda x: ranking.key(x[0].validation),
                reverse=True,
            )
            for c in contenders(measurements)
        )
        best_first = [run for seeds in ranked for _, run in seeds]
        runs = list(dict.fromkeys([*best_first, *finished(sweep.trials)]))
        is_tested = any(
            store.signature_tag(x) in run.tags for run in runs for x in sweep.definition.test_sets
        )
        added = []
        for name in sweep.definition.test_sets if is_tested else [store.VALIDATION]:
            found = [cases for run in runs if (cases := RunCases.read(sweep, run, name))]
            digest = found[0].statistics.references_digest if found else ""
            if found := [one for one in found if one.statistics.references_digest == digest]:
                # A model that was trained on synthetic data may still be evaluated on patients.
                is_drawn = sweep.synthetic and name in ("phantom", store.VALIDATION)
                is_real = not is_drawn or store.INHERITED_TEXT in sweep.run.tags
                added.append(self._add_set(name, found, is_real))
        return added

    def _add_set(self, name: str, found: list[RunCases], is_real: bool) -> dict[str, Any]:
        texts = found[0].texts if self.patient_data or not is_real else None
        shown: dict[str, Any] = {"number": len(self._sets), "name": set_name(name)}
        shown["runs"] = [self._run(cases, texts is not None) for cases in found]
        shown["size"] = len(found[0].statistics)
        if texts is not None:
            self.is_sensitive |= is_real
            shown["ids"] = texts["id"].to_list()
            shown["references"] = self._split(texts["reference"])
            shown["images"] = texts["image"].to_list() if "image" in texts else [""] * len(texts)
            for image, urgency in zip(shown["images"], _urgency(found[0]), strict=True):
                self._urgency[image] = min(urgency, self._urgency.get(image, urgency))
        self._sets.append(shown)
        return shown

    def _run(self, cases: RunCases, with_cases: bool) -> dict[str, Any]:
        metrics = cases.statistics.metrics()
        run: dict[str, Any] = {"name": cases.run.name}
        run["counts"] = {kind: x.sum(axis=0).tolist() for kind, x in cases.outcomes.items()}
        run["details"] = {k: x for k, x in metrics.items() if k.startswith(("side_", "severity_"))}
        if with_cases and cases.texts is not None:
            run |= {kind: _bits(flags) for kind, flags in cases.outcomes.items()}
            run["defects"] = _bits(cases.defects)
            run["reports"] = self._split(cases.texts["report"])
            if "attended" in cases.texts:
                run["attended"] = cases.texts["attended"].to_list()
        return run

    def _split(self, texts: Iterable[str]) -> list[list[int]]:
        """Returns each text as the numbers of its sentences."""
        known = self._sentences
        return [[known.setdefault(s, len(known)) for s in _SENTENCE.findall(x)] for x in texts]

    def data(self, read_image: ImageReader, most_images: int) -> dict[str, Any]:
        """Returns all that was added, with the images of the rarest errors, up to so many."""
        wanted = sorted(filter(None, self._urgency), key=self._urgency.__getitem__)
        embedded = pictures(wanted[:most_images], read_image, SIDE, QUALITY)
        numbers = {path: number for number, path in enumerate(embedded)}
        labels = BuiltinLabeller().label(list(self._sentences))[:, 1:]
        sets = [
            {**one, "images": [numbers.get(x) for x in one.get("images", ())]} for one in self._sets
        ]
        return {
            "findings": FINDINGS,
            "defects": DEFECTS,
            "sets": sets,
            "sentences": list(self._sentences),
            "stated": _bits(np.isin(labels, (POSITIVE, UNCERTAIN))),
            "denied": _bits(labels == NEGATIVE),
            "images": list(embedded.values()),
            "wanted": len(wanted),
        }


def _urgency(cases: RunCases) -> list[float]:
    """Returns for each case the size of the smallest count of errors that it is part of."""
    outcomes = cases.outcomes
    errors = np.hstack([outcomes["missed"], outcomes["invented"]])
    return np.where(errors, errors.sum(axis=0), np.inf).min(axis=1).tolist()


def _bits(flags: Flags) -> list[int]:
    return (flags @ (1 << np.arange(flags.shape[1]))).tolist()
