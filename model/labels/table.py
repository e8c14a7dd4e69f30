"""Labels as users get them."""

from collections.abc import Sequence

import polars as pl

from medcycle.model.labels.schema import OBSERVATIONS, UNMENTIONED, Labeller


def label_table(labeller: Labeller, reports: Sequence[str]) -> pl.DataFrame:
    """A column for each observation: 1, 0, -1 for uncertain, or null for unmentioned."""
    labels = pl.DataFrame(
        labeller.label(reports), dict.fromkeys(OBSERVATIONS, pl.Int8), orient="row"
    )
    return labels.select(pl.all().replace(UNMENTIONED, None))
