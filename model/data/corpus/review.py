"""Warns of text in users' own reports that a model should not learn, such as names and dates.

It goes by patterns, so it misses things. It is no de-identification.
"""

import re
from collections.abc import Iterable

import polars as pl

from medcycle.errors import examples
from medcycle.model.data.corpus.prose import LOOKS_LIKE, bare_names, describes, found, sentences
from medcycle.model.data.readers.data_set import DataSet

FEWEST = 10  # reports, to say that most of them share something
HEADED = r"(?i)^(?:clinical )?(?:exam|examination|history|indication|comparison|technique)s?:"
SENTENCE = pl.col("sentence")


def review_all(sets: Iterable[DataSet]) -> tuple[str, ...]:
    """Returns warnings on the reports in users' own tables.

    Public data sets are passed over, since their makers de-identified them.
    """
    own = (data for data in dict.fromkeys(sets) if data.own)
    reviews = [review(data.reports(pl.lit(True))["report"], data.title) for data in own]
    return tuple(line for lines in reviews for line in lines)


def review(reports: pl.Series, title: str) -> tuple[str, ...]:
    """Returns warnings on names, signatures, dates, record numbers and boilerplate in reports.

    The warnings quote the reports, so they are for the terminal alone.
    """
    if reports.is_empty():
        return ()
    table = pl.select(sentence=sentences(pl.lit(reports))).with_row_index("report")
    table = table.explode("sentence").group_by("sentence").agg(pl.col("report").unique())
    table = table.sort(-pl.col("report").list.len().cast(int), "sentence")
    warnings = []
    for kind in LOOKS_LIKE:
        part = found(SENTENCE, kind)
        if kind == "a name":
            bare = SENTENCE.is_in(bare_names(table["sentence"]).implode())
            part = pl.when(bare).then(pl.concat_list(SENTENCE)).otherwise(part)
        hits = table.select("report", part=part).filter(pl.col("part").list.len() > 0)
        if len(hits):
            parts = hits["part"].explode().unique(maintain_order=True)
            warnings.append(
                f"{hits['report'].explode().n_unique():,} of {len(reports):,} reports in {title} "
                f"have what looks like {kind}, such as {_quoted(parts[:2])}."
            )
    if warnings:
        warnings[-1] += " A model can repeat such text, and medcycle does not de-identify it."
    common = table.filter(pl.col("report").list.len() > max(FEWEST, len(reports) / 2))["sentence"]
    worded = common.filter(common.str.contains(r"\pL"))
    if shared := [text for text in worded if re.match(HEADED, text) or not describes(text)]:
        warnings.append(
            f"Most reports in {title} share what looks like boilerplate: "
            f"{_quoted(shared)}. It raises every language score, the controls' too."
        )
    return tuple(warnings)


def _quoted(texts: Iterable[str]) -> str:
    """Quotes the beginnings of up to three texts, for a message."""
    return examples((repr(text[:70]) for text in texts), 3)
