"""Labels as a table, in the form that the commands and the Python functions return."""

from collections.abc import Sequence

import polars as pl

from medcycle.model.labels.schema import OBSERVATIONS, UNMENTIONED, Labeller


def label_table(labeller: Labeller, reports: Sequence[str]) -> pl.DataFrame:
    """Labels the reports, and returns a table with a column for each observation.

    A cell is 1 for positive, 0 for negative, -1 for uncertain, or null for unmentioned.
    """
    labels = pl.DataFrame(
        labeller.label(reports), dict.fromkeys(OBSERVATIONS, pl.Int8), orient="row"
    )
    return labels.select(pl.all().replace(UNMENTIONED, None))
