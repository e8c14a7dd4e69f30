"""The sentences of a report's findings that sign it, name someone or say who was told."""

from collections.abc import Sequence

import polars as pl

from medcycle.model.data.prose import bare_names, found, sentences

NOT_OF_THE_IMAGE = (
    r"(?i)^\W*(?:end of (?:the )?(?:report|impression|document)|page \d+(?: of \d+)?)\W*$"
    r"|\b(?:discussed|communicated|telephoned|phoned|conveyed|relayed) (?:with|to|by)\b"
    r"|\bcalled to\b|\b(?:informed|notified|paged)\b"
)


def without_asides(reports: pl.Series, drop: Sequence[str]) -> tuple[pl.Series, pl.Series]:
    """The reports without them, and those sentences."""
    split, sentence = pl.select(sentences(pl.lit(reports))).to_series(), pl.col("sentence")
    each = split.explode().unique().drop_nulls().to_frame("sentence")
    asides = each.filter(
        pl.any_horizontal(
            sentence.str.contains(NOT_OF_THE_IMAGE),
            sentence.is_in(bare_names(each["sentence"]).implode()),
            *(found(sentence, kind).list.len() > 0 for kind in ("a signature", "a name")),
            *(sentence.str.to_lowercase().str.contains(x.lower(), literal=True) for x in drop),
        )
    )["sentence"]
    return split.list.filter(~pl.element().is_in(asides.implode())).list.join(" "), asides
