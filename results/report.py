"""The HTML report: one file that loads nothing from elsewhere, with tables, figures and cases."""

from collections.abc import Sequence

from medcycle.results.explorer import Explorer
from medcycle.results.figures.arms import sweep_plots
from medcycle.results.formats import html
from medcycle.results.outputs import papers_tables
from medcycle.results.pictures import ImageReader, data_uri
from medcycle.results.tables import captions
from medcycle.results.tables.measurements import Measurements
from medcycle.results.tables.summary import summary
from medcycle.results.tables.sweep_tables import sweep_tables

MOST_IMAGES = 1000


def build_page(
    sweeps: Sequence[Measurements],
    read_image: ImageReader,
    *,
    patient_data: bool,
    most_images: int = MOST_IMAGES,
    left_out: Sequence[str] = (),
) -> tuple[str, bool]:
    """Renders the HTML report. Returns it, and whether it holds patients' images or reports.

    `left_out` names the sweeps that it does not show.
    """
    explorer = Explorer(patient_data)
    sections = [
        {
            "sweep": one.sweep,
            "data": captions.data_of(one.sweep),
            "summary": summary(one),
            "tables": sweep_tables(one),
            "plots": [(p.title, data_uri(p.render("png"), "png")) for p in sweep_plots(one)],
            "sets": explorer.add(one),
        }
        for one in sweeps
    ]
    page = html.with_script(
        "report.html",
        "cases.js",
        sections=sections,
        papers=papers_tables(sweeps),
        sensitive=explorer.is_sensitive,
        cases=explorer.data(read_image, most_images),
        left_out=left_out,
    )
    return page, explorer.is_sensitive
