"""The HTML report: one file that loads nothing from elsewhere."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medcycle.errors import InputError
from medcycle.model.labels.schema import FINDINGS
from medcycle.results.figures.arms import sweep_plots
from medcycle.results.formats import html
from medcycle.results.outputs import papers_tables
from medcycle.results.recorded.readers import Run
from medcycle.results.report.cases import ShownCase, choose_cases
from medcycle.results.tables import captions
from medcycle.results.tables.measurements import Measurements
from medcycle.results.tables.summary import contenders, summary
from medcycle.results.tables.sweep_tables import sweep_tables

ImageReader = Callable[[Path], NDArray[np.uint8]]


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
        return _inline(content.getvalue())

    galleries = [_galleries(one, patient_data) for one in sweeps]
    sections = [
        {
            "sweep": one.sweep,
            "data": captions.data_of(one.sweep),
            "summary": summary(one),
            "tables": sweep_tables(one),
            "plots": [
                (p.title, _inline(p.render("png"))) for p in sweep_plots(one) if not p.is_blank
            ],
            "galleries": own,
        }
        for one, own in zip(sweeps, galleries, strict=True)
    ]
    sensitive = any(gallery.real and gallery.cases for own in galleries for gallery in own)
    template = html.templates().from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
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


def _inline(png: bytes) -> str:
    """Returns a PNG image as a data URI."""
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
