"""MedCycle's Figure 4: a run's best, typical and worst cases, with their findings marked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from medcycle.errors import InputError
from medcycle.model.labels.builtin import BuiltinLabeller
from medcycle.model.labels.schema import FINDINGS, NEGATIVE, OBSERVATIONS
from medcycle.model.scoring.scorer import UNCERTAIN_POLICIES
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep
from medcycle.results.tables.measurements import read_statistics

EACH = 2  # cases of each kind
_SENTENCE = re.compile(r"(?s).+?(?:[.;!?](?!\d)\s*|$)")


@dataclass(frozen=True)
class Mark:
    """A finding that a sentence names, and whether the other report agrees about it."""

    finding: str
    kind: Literal["present", "absent", "missed", "invented"]  # the first two: both reports say so


@dataclass(frozen=True)
class MarkedSentence:
    """One sentence of a report, with a mark for each finding that it names."""

    text: str
    marks: list[Mark]


@dataclass(frozen=True)
class ShownCase:
    """A test case as the HTML report shows it: its image, its reference and the model's report."""

    kind: str  # best, typical or worst
    id: str
    image: str  # the path that it had when it was scored
    attended: str  # KGAE's graph nodes
    reference: list[MarkedSentence]
    report: list[MarkedSentence]


def choose_cases(sweep: Sweep, run: Run, test_set: str) -> list[ShownCase]:
    """Picks a run's best, typical and worst test cases. Returns none if it stored no reports.

    Cases are ordered by the findings that are right minus those missed or invented, and then by
    ROUGE-L. The typical ones are at the median.
    """
    reports = sweep.reports(run, test_set)
    statistics = read_statistics(sweep, run, test_set)
    if reports is None or statistics is None:
        return []
    if len(reports) != len(statistics):
        raise InputError(f"The stored reports of {run.name} are not the ones that were scored.")
    predicted = statistics.predicted[:, 1:]  # without No Finding
    expected = statistics.expected[:, 1:]
    agreement = (predicted & expected).sum(axis=1) - (predicted ^ expected).sum(axis=1)
    wording = np.zeros(len(reports)) if statistics.rouge_l is None else statistics.rouge_l
    order = np.lexsort((-wording, -agreement)).tolist()
    each = min(EACH, len(order) // 3)
    middle = (len(order) - each) // 2
    chosen = {
        "best": order[:each],
        "typical": order[middle : middle + each] or order,
        "worst": order[len(order) - each :],
    }
    cases = []
    for kind, positions in chosen.items():
        for row in reports[positions].iter_rows(named=True):
            texts = marked(row["reference"], row["report"], run.params["score.uncertain"])
            cases.append(
                ShownCase(kind, row["id"], row.get("image", ""), row.get("attended", ""), *texts)
            )
    return cases


def marked(
    reference: str, report: str, uncertain: str
) -> tuple[list[MarkedSentence], list[MarkedSentence]]:
    """Splits a reference and a report into sentences, and marks the findings in each.

    It always uses the built-in labeller, since no other can say where a finding is stated.
    """
    stated = UNCERTAIN_POLICIES[uncertain]
    return (
        _marked_sentences(reference, report, stated, "missed"),
        _marked_sentences(report, reference, stated, "invented"),
    )


def _marked_sentences(
    text: str, other_text: str, stated: Sequence[int], unshared: Literal["missed", "invented"]
) -> list[MarkedSentence]:
    """Marks the findings in each sentence of a text. One that the other lacks is `unshared`."""
    sentences = _SENTENCE.findall(text)
    own, other, *by_sentence = BuiltinLabeller().label([text, other_text, *sentences])
    found = []
    for sentence, labels in zip(sentences, by_sentence, strict=True):
        marks = []
        for finding in FINDINGS:
            i = OBSERVATIONS.index(finding)
            if labels[i] in stated and own[i] in stated:
                marks.append(Mark(finding, "present" if other[i] in stated else unshared))
            elif labels[i] == own[i] == other[i] == NEGATIVE:
                marks.append(Mark(finding, "absent"))
        found.append(MarkedSentence(sentence, marks))
    return found
