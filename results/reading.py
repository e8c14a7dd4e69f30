"""The page of a reading study: each case's image and blinded reports, in one offline file."""

from medcycle.results.formats import html
from medcycle.results.pictures import ImageReader, pictures
from medcycle.results.tables.ratings import COUNTS, QUESTIONS, BlindSheet

SIDE = 1024  # pixels
QUALITY = 90


def reading_page(sheet: BlindSheet, stem: str, read_image: ImageReader) -> tuple[str, int]:
    """Renders the page, which saves a CSV file named after `stem`. Counts the images it lacks.

    It holds no case's id or path and no run's name, which would unblind it.
    """
    embedded = pictures(sheet.images, read_image, SIDE, QUALITY)
    images = [embedded.get(path) for path in sheet.images]
    page = html.with_script(
        "reading.html",
        "reading.js",
        cases=list(zip(sheet.rows.iter_rows(named=True), images, strict=True)),
        columns=" ".join([*QUESTIONS, *COUNTS]),
        stem=stem,
    )
    return page, images.count(None)
