"""MedCycle's Figure 4: a run's best, typical and worst cases, with their findings marked."""

import re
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
    finding: str
    kind: Literal["present", "absent", "missed", "invented"]  # the first two: both reports say so


@dataclass(frozen=True)
class MarkedSentence:
    text: str
    marks: list[Mark]


@dataclass(frozen=True)
class ShownCase:
    kind: str  # best, typical or worst
    id: str
    image: str  # the path that it had when it was scored
    attended: str  # KGAE's graph nodes
    reference: list[MarkedSentence]
    report: list[MarkedSentence]


def choose_cases(sweep: Sweep, run: Run, test_set: str) -> list[ShownCase]:
    """By findings hit less those missed or invented, then by ROUGE-L: both ends and the median."""
    reports = sweep.reports(run, test_set)
    statistics = read_statistics(sweep, run, test_set)
    if reports is None or statistics is None:
        return []
    if len(reports) != len(statistics):
        raise InputError(f"The stored reports of {run.name} are not the ones that were scored.")
    predicted, expected = statistics.predicted[:, 1:], statistics.expected[:, 1:]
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
    """Both texts by sentence. Only the built-in labeller can say where a finding is stated."""
    labeller, stated = BuiltinLabeller(), UNCERTAIN_POLICIES[uncertain]
    wholes = labeller.label([reference, report])

    def sentences(text: str, side: int) -> list[MarkedSentence]:
        pieces, own, other, found = _SENTENCE.findall(text), wholes[side], wholes[1 - side], []
        for piece, labels in zip(pieces, labeller.label(pieces), strict=True):
            marks = []
            for finding in FINDINGS:
                i = OBSERVATIONS.index(finding)
                if labels[i] in stated and own[i] in stated and other[i] in stated:
                    marks.append(Mark(finding, "present"))
                elif labels[i] in stated and own[i] in stated:
                    marks.append(Mark(finding, "invented" if side else "missed"))
                elif labels[i] == own[i] == other[i] == NEGATIVE:
                    marks.append(Mark(finding, "absent"))
            found.append(MarkedSentence(piece, marks))
        return found

    return sentences(reference, 0), sentences(report, 1)
