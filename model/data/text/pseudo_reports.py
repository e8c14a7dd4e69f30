"""Makes pseudo-reports (the MedCycle paper, Section 3.1): an image's labels, put into words.

`pseudo_report` words them with phrases. `SentenceBank`, which is not in the paper, uses sentences
of the training reports. No image gets its own report by that: a sentence is chosen only by what the
built-in labeller finds in it.
"""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from medcycle.model.data.corpus.phrases import Phrasebook, built_in_phrases
from medcycle.model.data.findings import Finding
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import NEGATIVE, OBSERVATIONS, POSITIVE, UNCERTAIN

MOST_REPORTS = 20_000  # evenly spaced, of a larger set
SENTENCE_END = re.compile(r"(?<=\.)\s+")


def pseudo_report(findings: Sequence[Finding], seed: str, phrases: Phrasebook | None = None) -> str:
    """Writes a report that states each finding, and denies most common findings that are absent.

    `seed` decides the wording. If the order were fixed or every denial made, the report encoder
    could tell a finding by its place or by a missing denial, and neither would carry over to real
    reports.
    """
    phrases = phrases or built_in_phrases()
    generator = random.Random(seed)
    choose = generator.choice
    sentences = []
    present = set()
    for finding in sorted(set(findings)):
        # The most specific entry wins: "lung/hypoinflation" before "lung".
        keys = [*(f"{finding.name}/{qualifier}" for qualifier in finding.qualifiers), finding.name]
        key = next((key for key in keys if key in phrases.present), None)
        present.update(keys)
        rest = [q for q in finding.qualifiers if f"{finding.name}/{q}" != key]
        if phrases.places:
            rest = _places(finding.name, rest, phrases)
        template = choose(phrases.present[key] if key else phrases.other)
        sentences.append(template.format(name=_natural(finding.name), **_slots(rest, phrases)))
    absent = [entry for entry in phrases.absent if not entry.contradicts(present)]
    absent = [entry for entry in absent if generator.random() < phrases.denied_share]
    if not sentences and not absent:
        sentences.append(choose(phrases.normal))
    sentences += [choose(entry.say) for entry in absent if entry.say]
    denied = [choose(entry.deny) for entry in absent if entry.deny]
    generator.shuffle(denied)
    while denied:
        count = generator.randint(1, 2)
        sentences.append(choose(phrases.denials).format(names=" or ".join(denied[:count])))
        del denied[:count]
    generator.shuffle(sentences)
    return " ".join(" ".join(sentence.split()).capitalize() + "." for sentence in sentences)


def _places(name: str, qualifiers: Sequence[str], phrases: Phrasebook) -> list[str]:
    """Turns a finding's qualifiers into nouns for places, and drops those that another includes.

    For example, "right", "right upper lobe" and "basal" are two places.
    """
    places = list(dict.fromkeys(filter(None, (phrases.places.get(q, q) for q in qualifiers))))
    places = [p for p in places if not any(f" {p} " in f" {q} " for q in {name, *places} - {p})]
    plain = [p for p in places if p in phrases.sides or p in phrases.grades]
    if {"left", "right"} <= set(plain):
        plain = [*(p for p in plain if p not in phrases.sides), "bilateral"]
    sites = [p for p in places if p not in phrases.sides and p not in phrases.grades]
    return [*plain, " and ".join(sites)] if sites else plain


def _slots(qualifiers: Sequence[str], phrases: Phrasebook) -> dict[str, str]:
    """Sorts qualifiers into a template's slots: the grade, and the place as side and then site."""
    grades = [q for q in qualifiers if q in phrases.grades]
    sides = [q for q in qualifiers if q in phrases.sides]
    sites = [_natural(q) for q in qualifiers if q not in grades and q not in sides]
    preposition = "in the" if sites else "on the" if sides and sides != ["bilateral"] else ""
    return {
        "grade": " ".join(grades),
        "gradely": " ".join(phrases.adverbs.get(grade, grade) for grade in grades),
        "side": " ".join(sides + sites),
        "where": " ".join([preposition, *sides, *sites]),
    }


def _natural(heading: str) -> str:
    """Puts an inverted MeSH heading in its natural order: "hernia, hiatal" is "hiatal hernia"."""
    return " ".join(reversed(heading.split(", ")))


class Sentence(NamedTuple):
    """A sentence of a training report, with the findings that it states and denies."""

    text: str
    report: int  # the number of the report that it is from
    stated: frozenset[int]  # columns of the 13 findings
    denied: frozenset[int]


class SentenceBank:
    """The training reports' sentences that hold nothing uncertain, indexed by what they state."""

    def __init__(self, reports: Sequence[str], phrases: Phrasebook) -> None:
        sample = reports[:: len(reports) // MOST_REPORTS + 1]
        found = [
            (text, n) for n, report in enumerate(sample) for text in SENTENCE_END.split(report)
        ]
        labels = load_labeller().label([text for text, _ in found])
        self._reports: dict[int, list[Sentence]] = defaultdict(list)
        self._stating: dict[frozenset[int], list[Sentence]] = defaultdict(list)
        for (text, number), row in zip(found, labels, strict=True):
            stated = _columns(row == POSITIVE)
            denied = _columns(row == NEGATIVE)
            if not (row == UNCERTAIN).any():
                sentence = Sentence(text, number, stated, denied)
                self._reports[number].append(sentence)
                self._stating[stated].append(sentence)
        self._normal = [n for n, own in self._reports.items() if not any(s.stated for s in own)]
        self._phrases = phrases.model_copy(update={"absent": []})

    def say(self, flags: NDArray, seed: str) -> str:
        """Writes a pseudo-report for one row of 14 labels.

        It takes a sentence for each finding, and sets them among the normal sentences of a report
        that gave one of them. A finding that no sentence states alone is worded from the phrases. A
        finding that is unknown is never denied.
        """
        generator = random.Random(seed)
        present = _columns(flags == 1)
        undeniable = present | _columns(np.isnan(flags))
        statements = []
        source_reports = []
        for column in sorted(present):
            fitting = self._stating.get(frozenset([column]), [])
            drawn = generator.sample(fitting, min(len(fitting), 8))
            if sentence := next((s for s in drawn if not s.denied & undeniable), None):
                statements.append(sentence.text)
                source_reports.append(sentence.report)
            else:
                alone = as_findings(np.arange(len(flags)) == column)
                statements.append(pseudo_report(alone, seed, self._phrases))
        candidates = source_reports or self._normal
        background = self._reports[generator.choice(candidates)] if candidates else []
        rest = [s.text for s in background if not s.stated and not s.denied & undeniable]
        for text in statements:
            rest.insert(generator.randint(0, len(rest)), text)
        return " ".join(f"{text.rstrip('.')}." for text in rest or self._phrases.normal[:1])


def as_findings(flags: NDArray[np.bool_]) -> tuple[Finding, ...]:
    """Turns one row of 14 flags into findings. No Finding is left out, as it is the lack of any."""
    pairs = zip(OBSERVATIONS[1:], flags[1:], strict=True)
    return tuple(Finding(name.lower()) for name, stated in pairs if stated)


def _columns(flags: NDArray[np.bool_]) -> frozenset[int]:
    """Returns the positions of the flags that are set, apart from No Finding's."""
    return frozenset(np.flatnonzero(flags).tolist()) - {0}  # column 0 is No Finding
