"""An export's table of reports, as one report for each study."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from medcycle.columns import EMPTY
from medcycle.errors import InputError
from medcycle.model.data.data_set import MAX_REPORT_CHARACTERS
from medcycle.model.data.exports.account import Account
from medcycle.model.data.exports.asides import without_asides
from medcycle.model.data.exports.report_text import chosen_text, findings_and_impression
from medcycle.model.data.exports.tables import KEYS, USUAL, read_sheets
from medcycle.model.progress import tracked

TEXTS = ("report", "findings", "impression")
STUDY = (*KEYS, "name", "patient")  # the columns that say whose report a row is
WITHDRAWN = r"(?i)^x$|cancel|error|delete|void|withdrawn"
# Of a study's reports, that of the latest status is taken.
LATER = (r"(?i)^(f$|final|signed|verified|approved|authori[sz]ed)", r"(?i)^c$|correct|amend|edit")
PROSE = r"\pL \pL.*\.|(\pL+ ){4}"


def read_reports(
    path: Path, named: Mapping[str, str], section: str, drop: Sequence[str], account: Account
) -> pl.DataFrame:
    """The keys, `name`, `patient`, `report`, and `described`: both sections, for a labeller."""
    sheets = read_sheets(path, named, USUAL, _lacking, account)
    rows = pl.concat(_whole_reports(sheet, "report" in named, account) for sheet in sheets)
    if rows["text"].str.starts_with("{\\rtf").any():
        raise InputError(f"The reports in {path} are RTF. Export them as plain text.")
    withdrawn = pl.col("status").str.contains(WITHDRAWN)
    rows = account.without(rows, withdrawn, "name", "reports that are cancelled or in error")
    long = pl.col("text").str.len_chars() > MAX_REPORT_CHARACTERS
    rows = account.without(rows, long, "name", f"reports of over {MAX_REPORT_CHARACTERS:,} letters")
    texts = tracked(rows["text"], len(rows), "Reading reports")
    parts = [findings_and_impression(text) for text in texts]
    both = pl.Series([text for pair in parts for text in pair], dtype=pl.String)
    both, asides = without_asides(both, drop)
    account.count(asides.str.head(60), "sentences that sign or name someone, or match --drop")
    pairs = list(zip(both.gather_every(2), both.gather_every(2, 1), strict=True))
    rows = rows.select(
        *(*STUDY, "status"),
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
    rank = pl.max_horizontal(pl.col("status").str.contains(x) * n for n, x in enumerate(LATER, 1))
    replaced = rank < rank.max().over(STUDY)
    return account.without(kept, replaced, "name", "reports that a later one replaces").drop(
        "status"
    )


def _lacking(table: pl.DataFrame) -> str:
    if not any(name in table and table[name].str.contains(r"\pL \pL").any() for name in TEXTS):
        return "has no column of reports. Name it with --report-column"
    return ""


def _whole_reports(table: pl.DataFrame, chosen: bool, account: Account) -> pl.DataFrame:
    """A report may be spread over columns or rows. With `chosen`, the user has named its column."""
    absent = (name for name in (*TEXTS, "patient", "status") if name not in table)
    table = table.with_columns(**dict.fromkeys(absent, pl.lit("")))
    blank = pl.col(TEXTS).str.to_lowercase().is_in([word for word in EMPTY if word != "none"])
    table = table.with_columns(pl.when(~blank).then(pl.col(TEXTS)).otherwise(pl.lit("")))
    if "line" in table:
        table = _lines_joined(table, account)
    # Beside a whole report, `Findings` may list labels.
    findings = table["findings"].filter(table["findings"] != "")
    listed = (
        2 * findings.str.contains(PROSE).sum() < len(findings) and (table["report"] != "").any()
    )
    filled = {name: (pl.col(name) != "") & (not chosen) for name in TEXTS[1:]}
    filled["findings"] &= not listed

    def headed(name: str) -> pl.Expr:
        text = pl.format(f"\n\n{name.upper()}:\n{{}}", name)
        return pl.when(filled[name]).then(text).otherwise(pl.lit(""))

    main = pl.when(filled["findings"]).then(headed("findings")).otherwise("report")
    return table.select(*STUDY, "status", text=main + headed("impression"))


def _lines_joined(table: pl.DataFrame, account: Account) -> pl.DataFrame:
    line, report = pl.col("line"), (*STUDY, "status")
    numbered = table.with_columns(line.cast(pl.Float64, strict=False))
    if 2 * numbered["line"].count() <= len(table):  # it is another kind of line
        return table
    numbered = account.without(numbered, line.is_null(), "name", "rows without a line's number")
    # In merged cells, the ids stand beside the first line alone.
    follows = pl.all_horizontal(pl.col(KEYS).is_null()) & (line > line.shift()).fill_null(False)
    numbered = numbered.with_columns(pl.col(report).first().over((~follows).cum_sum()))
    numbered = numbered.unique([*report, "line", *TEXTS], maintain_order=True)
    mixed = line.n_unique().over(report) < pl.len().over(report)
    numbered = account.without(numbered, mixed, "name", "reports with two lines of one number")
    whole = numbered.sort("line", maintain_order=True).group_by(report, maintain_order=True)
    return whole.agg(pl.col(TEXTS).str.join("\n").str.strip_chars())
