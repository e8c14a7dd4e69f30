"""Pseudo-reports put together from sentences of the training reports. Not in the paper.

No report is an image's own: a sentence is chosen only by what the built-in labeller finds in it.
"""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from medcycle.model.data.corpus.phrases import Phrasebook
from medcycle.model.data.text.observations import Flags, Labels, as_findings
from medcycle.model.data.text.pseudo_reports import pseudo_report
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import NEGATIVE, POSITIVE, UNCERTAIN

MOST_REPORTS = 20_000  # evenly spaced, of a larger set
SENTENCE_END = re.compile(r"(?<=\.)\s+")


class Sentence(NamedTuple):
    text: str
    report: int
    stated: frozenset[int]  # columns of the 13 findings
    excluded: frozenset[int]  # those that it denies


class SentenceBank:
    def __init__(self, reports: Sequence[str], phrases: Phrasebook) -> None:
        sample = reports[:: len(reports) // MOST_REPORTS + 1]
        found = [
            (text, n) for n, report in enumerate(sample) for text in SENTENCE_END.split(report)
        ]
        labels = load_labeller().label([text for text, _ in found])
        self._reports: dict[int, list[Sentence]] = defaultdict(list)
        self._stating: dict[frozenset[int], list[Sentence]] = defaultdict(list)
        for (text, number), row in zip(found, labels, strict=True):
            stated, excluded = _columns(row == POSITIVE), _columns(row == NEGATIVE)
            if not (row == UNCERTAIN).any():
                self._reports[number].append(Sentence(text, number, stated, excluded))
                self._stating[stated].append(self._reports[number][-1])
        self._normal = [n for n, own in self._reports.items() if not any(s.stated for s in own)]
        self._phrases = phrases.model_copy(update={"absent": []})

    def say(self, flags: Flags | Labels, seed: str) -> str:
        """A sentence for each finding, among the other sentences of a report that had one of them.

        A finding that no sentence states alone is said from the phrases. One that is unknown is
        never denied.
        """
        generator, present = random.Random(seed), _columns(flags == 1)
        undenied = present | _columns(np.isnan(flags))
        said, hosts = [], []
        for column in sorted(present):
            fitting = self._stating.get(frozenset([column]), [])
            drawn = generator.sample(fitting, min(len(fitting), 8))
            if sentence := next((s for s in drawn if not s.excluded & undenied), None):
                said.append(sentence.text)
                hosts.append(sentence.report)
            else:
                alone = as_findings(np.arange(len(flags)) == column)
                said.append(pseudo_report(alone, seed, self._phrases))
        host = self._reports[generator.choice(hosts)] if (hosts := hosts or self._normal) else []
        rest = [s.text for s in host if not s.stated and not s.excluded & undenied]
        for text in said:
            rest.insert(generator.randint(0, len(rest)), text)
        return " ".join(f"{text.rstrip('.')}." for text in rest or self._phrases.normal[:1])


def _columns(flags: Flags) -> frozenset[int]:
    return frozenset(np.flatnonzero(flags).tolist()) - {0}  # column 0 is No Finding
