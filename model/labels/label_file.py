"""Labels as tables: the output files of the CheXpert labeller or CheXbert, and our own table."""

import hashlib
import json
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import shorten

import numpy as np
import polars as pl
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.labels.schema import (
    NEGATIVE,
    OBSERVATIONS,
    POSITIVE,
    UNCERTAIN,
    UNMENTIONED,
    Labeller,
)
from medcycle.model.labels.sentences import is_readable
from medcycle.tabular import read_table

# As the CheXpert labeller, CheXbert and this package name the column that holds the text.
TEXT_COLUMNS = ("Reports", "Report Impression", "report")
VALUES = {1.0: POSITIVE, 0.0: NEGATIVE, -1.0: UNCERTAIN}


class FileLabeller:
    """Labels reports by looking up their text in files, ignoring letter case and white space."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._source = ", ".join(map(str, paths))
        self._labels: dict[str, tuple[int, ...]] = {}
        for path in paths:
            for report, labels in read_labels(path):
                if self._labels.setdefault(_key(report), labels) != labels:
                    raise InputError(
                        f"The report {_quote(report)} is labelled in two different ways in "
                        f"{self._source}. Keep one of the rows."
                    )
        content = json.dumps(self._labels, sort_keys=True)
        # The papers' clinical scores are the CheXpert labeller's, which alone writes "Reports".
        official = all("Reports" in read_table(p, OBSERVATIONS, ["Reports"]).columns for p in paths)
        kind = "file-chexpert" if official else "file"
        self.signature = f"{kind}-{hashlib.sha256(content.encode()).hexdigest()[:8]}"

    def label(self, reports: Sequence[str]) -> NDArray[np.int8]:
        """Returns the files' labels as [reports, 14]. Raises InputError for a report they lack.

        A missing or non-English report gets no label, although both tools call it No Finding.
        """
        keys = {text: _key(text) for text in dict.fromkeys(reports) if is_readable(text)}
        absent = [text for text, key in keys.items() if key not in self._labels]
        if absent:
            more = f" or for {len(absent) - 1} more" if len(absent) > 1 else ""
            raise InputError(
                f"No labels in {self._source} for the report {_quote(absent[0])}{more}. "
                "Run the labeller on exactly the texts that are scored, and name every output file."
            )
        blank = (UNMENTIONED,) * len(OBSERVATIONS)
        rows = [self._labels[keys[report]] if report in keys else blank for report in reports]
        return np.array(rows, dtype=np.int8).reshape(-1, len(OBSERVATIONS))


def read_labels(path: Path) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Yields each row's report and its labels, in the order of OBSERVATIONS."""
    table = read_table(path, OBSERVATIONS, TEXT_COLUMNS)
    if table.width != len(OBSERVATIONS) + 1:
        raise InputError(
            f"{path} must have exactly one column of report text, named one of: "
            f"{', '.join(TEXT_COLUMNS)}."
        )
    for *cells, report in table.iter_rows():
        labels = []
        for name, cell in zip(OBSERVATIONS, cells, strict=True):
            try:
                labels.append(VALUES[float(cell.replace(",", "."))] if cell else UNMENTIONED)
            except (KeyError, ValueError):
                raise InputError(
                    f"{path}: {name} is {cell!r} for the report {_quote(report)}. "
                    "A label must be 1, 0, -1 or empty."
                ) from None
        yield report, tuple(labels)


def _key(report: str) -> str:
    """Returns the report in the form used for look-up, with case and spacing normalised."""
    return " ".join(unicodedata.normalize("NFC", report).casefold().split())


def _quote(report: str) -> str:
    return repr(shorten(report, 200, placeholder=" ..."))


def label_table(labeller: Labeller, reports: Sequence[str]) -> pl.DataFrame:
    """Labels the reports, and returns a table with a column for each observation.

    A cell is 1 for positive, 0 for negative, -1 for uncertain, or null for unmentioned.
    """
    labels = pl.DataFrame(
        labeller.label(reports), dict.fromkeys(OBSERVATIONS, pl.Int8), orient="row"
    )
    return labels.select(pl.all().replace(UNMENTIONED, None))
