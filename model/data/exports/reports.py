"""An export's table of reports, as one report for each study."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from medcycle.columns import EMPTY
from medcycle.errors import InputError
from medcycle.model.data.data_set import MAX_REPORT_CHARACTERS
from medcycle.model.data.exports.account import Account
from medcycle.model.data.exports.report_text import (
    chosen_text,
    findings_and_impression,
    without_asides,
)
from medcycle.model.data.exports.tables import KEYS, USUAL, read_sheets
from medcycle.model.progress import tracked

TEXTS = ("report", "findings", "impression")
FINAL = r"(?i)^(f|final(i[sz]ed)?|signed|verified|approved|authori[sz]ed)$"


def read_reports(
    path: Path, named: Mapping[str, str], section: str, drop: Sequence[str], account: Account
) -> pl.DataFrame:
    """The keys, `name`, `patient`, `report`, and `described`: both sections, for a labeller."""
    sheets = read_sheets(path, named, USUAL, _lacking, account)
    rows = pl.concat(_whole_reports(sheet, "report" in named) for sheet in sheets)
    if rows["text"].str.starts_with("{\\rtf").any():
        raise InputError(f"The reports in {path} are RTF. Export them as plain text.")
    long = pl.col("text").str.len_chars() > MAX_REPORT_CHARACTERS
    rows = account.without(rows, long, "name", f"reports of over {MAX_REPORT_CHARACTERS:,} letters")
    texts = tracked(rows["text"], len(rows), "Reading reports")
    parts = [findings_and_impression(text) for text in texts]
    both = pl.Series([text for pair in parts for text in pair], dtype=pl.String)
    both, asides = without_asides(both, drop)
    account.count(asides.str.head(60), "sentences that sign or name someone, or match --drop")
    pairs = list(zip(both.gather_every(2), both.gather_every(2, 1), strict=True))
    rows = rows.select(
        *(*KEYS, "name", "patient"),
        report=pl.Series([chosen_text(*pair, section) for pair in pairs], dtype=pl.String),
        described=pl.Series([chosen_text(*pair, "both") for pair in pairs], dtype=pl.String),
    )
    kept = rows.filter(pl.col("report") != "")
    lacking = rows.join(kept, on="name", how="anti")["name"]
    what, hint = "findings or impression" if section == "both" else section, ""
    if (rows["described"] != "").sum() > 1.25 * len(kept):
        hint = " --section both takes whichever of findings and impression a report has."
    if kept.is_empty():
        raise InputError(f"No report in {path} has {what}.{hint}{account.so_far}")
    account.count(lacking, f"reports without {what}")
    account.warnings += [f"Many reports have no {what}.{hint}"] if hint else []
    return kept


def _lacking(table: pl.DataFrame) -> str:
    if not any(name in table and table[name].str.contains(r"\pL \pL").any() for name in TEXTS):
        return "has no column of reports. Name it with --report-column"
    return ""


def _whole_reports(table: pl.DataFrame, chosen: bool) -> pl.DataFrame:
    """A report may be spread over columns or rows, and a draft may stand beside it."""
    absent = (name for name in (*TEXTS, "patient", "status") if name not in table)
    table = table.with_columns(**dict.fromkeys(absent, pl.lit("")))
    blank = pl.col(TEXTS).str.to_lowercase().is_in([word for word in EMPTY if word != "none"])
    table = table.with_columns(pl.when(~blank).then(pl.col(TEXTS)).otherwise(pl.lit("")))
    final = pl.col("status").str.contains(FINAL)
    table = table.filter(final | ~final.any().over("name"))
    if "line" in table and not table["line"].cast(pl.Float64, strict=False).has_nulls():
        table = table.unique(["name", "line", *TEXTS], maintain_order=True)
        table = table.sort(pl.col("line").cast(pl.Float64), maintain_order=True)
        table = table.group_by("name", maintain_order=True).agg(
            pl.col(*KEYS, "patient").first(), pl.col(TEXTS).str.join("\n").str.strip_chars()
        )
    filled = {name: pl.col(name) != "" for name in TEXTS}

    def headed(name: str) -> pl.Expr:
        text = pl.format(f"\n\n{name.upper()}:\n{{}}", name)
        return pl.when(filled[name] & (not chosen)).then(text).otherwise(pl.lit(""))

    whole = pl.when(filled["report"] & ~(filled["findings"] & (not chosen))).then("report")
    text = whole.otherwise(headed("findings")) + headed("impression")
    return table.select(*KEYS, "name", "patient", text=text)
