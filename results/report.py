"""The HTML report: one file that loads nothing from elsewhere.

Beside the tables and figures it shows example cases with their findings marked, as in MedCycle's
Figure 4.
"""

import base64
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medcycle.errors import InputError
from medcycle.model.labels.builtin import BuiltinLabeller
from medcycle.model.labels.schema import FINDINGS, NEGATIVE, OBSERVATIONS
from medcycle.model.scoring.scorer import UNCERTAIN_POLICIES
from medcycle.results.figures.arms import sweep_plots
from medcycle.results.formats import html
from medcycle.results.outputs import papers_tables
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep
from medcycle.results.tables import captions
from medcycle.results.tables.measurements import Measurements, read_statistics
from medcycle.results.tables.summary import contenders, summary
from medcycle.results.tables.sweep_tables import sweep_tables

ImageReader = Callable[[Path], NDArray[np.uint8]]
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


@dataclass(frozen=True)
class Gallery:
    """The example cases of one run on one test set."""

    run: str
    test_set: str
    real: bool  # the cases are patients', not synthetic
    cases: list[ShownCase]


def build_page(
    sweeps: Sequence[Measurements], read_image: ImageReader, *, patient_data: bool
) -> tuple[str, bool]:
    """Renders the HTML report. Returns it, and whether it holds patients' images or reports."""

    def picture(path: str) -> str | None:
        try:
            pixels = read_image(Path(path))
        except InputError:
            return None
        content = io.BytesIO()
        Image.fromarray(pixels).save(content, "PNG")
        return _data_uri(content.getvalue())

    galleries = [_galleries(one, patient_data) for one in sweeps]
    sections = [
        {
            "sweep": one.sweep,
            "data": captions.data_of(one.sweep),
            "summary": summary(one),
            "tables": sweep_tables(one),
            "plots": [(p.title, _data_uri(p.render("png"))) for p in sweep_plots(one)],
            "galleries": own,
        }
        for one, own in zip(sweeps, galleries, strict=True)
    ]
    sensitive = any(gallery.real and gallery.cases for own in galleries for gallery in own)
    template = html.templates().get_template("report.html")
    page = template.render(
        sections=sections,
        papers=papers_tables(sweeps),
        sensitive=sensitive,
        findings=FINDINGS,
        picture=picture,
    )
    return page, sensitive


def _galleries(measurements: Measurements, patient_data: bool) -> list[Gallery]:
    """Returns example cases for each method and test set of a sweep.

    They come from the first seed of the method's best row on validation, so test scores never pick
    the run.
    """
    sweep = measurements.sweep
    galleries = []
    places = {one.name: place for place, one in enumerate(contenders(measurements))}
    for test_set in sweep.definition.test_sets:
        # A model that was trained on synthetic data may still be evaluated on patients.
        real = not (sweep.synthetic and test_set == "phantom")
        if real and not patient_data:
            continue
        firsts: dict[str, Run] = {}
        rows = measurements.rows(test_set)
        for seeds in sorted(rows, key=lambda row: places.get(row.name, len(places))):
            for run in seeds.runs[:1]:
                firsts.setdefault(run.params["method"], run)
        galleries += [
            Gallery(run.name, test_set, real, choose_cases(sweep, run, test_set))
            for run in firsts.values()
        ]
    return galleries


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


def _data_uri(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
