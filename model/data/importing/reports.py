"""An export's table of reports, as one report for each study."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from medcycle.columns import EMPTY
from medcycle.errors import InputError, examples
from medcycle.model.data.importing.account import Account
from medcycle.model.data.importing.cleaning import (
    ADDED_TO,
    OTHER_SECTION,
    Cleaned,
    cleaned_reports,
    hides_abnormality,
)
from medcycle.model.data.importing.report_text import Parts, report_parts
from medcycle.model.data.importing.statuses import status_kind
from medcycle.model.data.importing.tables import KEYS, USUAL, read_sheets
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.data_set import MAX_REPORT_CHARACTERS
from medcycle.model.progress import tracked

TEXTS = ("report", "findings", "impression", "addendum")
STUDY = (*KEYS, "name", "patient")  # the columns that say whose report a row is
RANKS = {"final": 1, "corrected": 2, "addendum": 2}  # of a study's reports, the highest is taken
PROSE = r"\pL \pL.*\.|(\pL+ ){4}"
NO_ADDENDUM = r"(?i)^(n|no|none|false|0|)$"
TOO_LONG = f"of over {MAX_REPORT_CHARACTERS:,} letters"
KIND = pl.col("kind")  # of a row's status


def read_reports(
    path: Path, named: Mapping[str, str], section: str, drop: Sequence[str], account: Account
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The usable reports, and the keys of the studies that an addendum puts in doubt.

    A report has the keys, `name`, `patient`, `report`, and `described`, which is both sections.
    """
    sheets = read_sheets(path, named, USUAL, _lacking, account)
    rows = pl.concat(_whole_reports(sheet, "report" in named, account) for sheet in sheets)
    if rows["text"].str.starts_with("{\\rtf").any():
        raise InputError(f"The reports in {path} are RTF. Export them as plain text.")
    rows = _without_drafts(rows, account)
    texts = tracked(rows.select("text", "kind").iter_rows(), len(rows), "Reading reports")
    cleaned, asides = cleaned_reports([_parts(*row) for row in texts], section, drop)
    what = "sentences or clauses that sign or name someone, or match --drop"
    account.count(pl.Series(asides, dtype=pl.String).str.head(60), what)
    rows = rows.hstack(
        pl.DataFrame(cleaned, dict.fromkeys(Cleaned._fields, pl.String), orient="row")
    )
    long = pl.col("text").str.len_chars() > MAX_REPORT_CHARACTERS
    rows = rows.with_columns(fault=pl.when(long).then(pl.lit(TOO_LONG)).otherwise("fault"))
    rows = _with_sections_compared(_latest(rows, account), section)
    amended = rows.filter(fault=ADDED_TO).select(KEYS)
    for fault in sorted({*rows["fault"]} - {""}):
        account.count(rows.filter(fault=fault)["name"], f"reports {fault}")
    rows = rows.filter(~_any_of_study(pl.col("fault") != ""))

    kept = rows.filter(pl.col("report") != "")
    lacking = rows.join(kept, on="name", how="anti")["name"]
    what, hint = "findings or impression" if section == "both" else section, ""
    if (rows["described"] != "").sum() > 1.25 * len(kept):
        hint = " --section both takes whichever of findings and impression a report has."
    if kept.is_empty():
        raise InputError(f"No usable report in {path} has {what}.{hint}{account.so_far}")
    account.count(lacking, f"reports without {what}")
    account.warnings += [f"Many reports have no {what}.{hint}"] if hint else []
    return kept.select(*STUDY, "report", "described"), amended


def _without_drafts(rows: pl.DataFrame, account: Account) -> pl.DataFrame:
    """Adds the `kind` of each status, and leaves out the rows that are no valid report."""
    rows = rows.with_columns(kind=cells.mapped(rows["status"], status_kind))
    if len(unknown := rows.filter(KIND.is_in(["unknown", "negated"]))["status"].unique().sort()):
        account.warnings.append(
            f"Unknown statuses: {examples(map(repr, unknown), 12)}. Their rows never replace "
            "another. Write Final, Corrected, Addendum or Draft in their place."
        )
    rows = account.without(rows, KIND == "withdrawn", "name", "reports cancelled or in error")
    return account.without(rows, KIND == "draft", "name", "drafts")


def _parts(text: str, kind: str) -> Parts:
    if len(text) > MAX_REPORT_CHARACTERS:
        return Parts()
    parts = report_parts(text)
    if kind == "addendum" and not parts.addenda:  # only the status says what the text is
        return Parts(addenda=cells.report(text))
    return parts


def _latest(rows: pl.DataFrame, account: Account) -> pl.DataFrame:
    """Leaves out the rows that another replaces. Rows that still differ are left out in the join.

    A row neither replaces nor is replaced if its status is blank or unknown, or if it is no whole
    report: it has no description, or it is a correction without the headers that the others have.
    """
    headed = pl.col("text").str.contains(r"(?i)\b(findings|impression|conclusion)s?\W*[:\n]")
    whole = (pl.col("described") != "") & (
        headed | ~headed.any().over(STUDY) | (KIND != "corrected")
    )
    ranked = pl.when(whole & ~KIND.is_in(["unknown", ""])).then(
        KIND.replace_strict(RANKS, default=0)
    )
    rows = rows.with_columns(rank=ranked)
    replaced = (pl.col("rank") < pl.col("rank").max().over(STUDY)).fill_null(False)
    return account.without(rows, replaced, "name", "reports that a later one replaces")


def _with_sections_compared(rows: pl.DataFrame, section: str) -> pl.DataFrame:
    """Applies `hides_abnormality` to the studies that have a row for each section."""
    other = pl.col("described").filter(pl.col("report") == "").str.join(" ").over(STUDY)
    pairs = rows.select("report", other).iter_rows()
    hidden = [all(pair) and hides_abnormality(pair[0], pair[1], section) for pair in pairs]
    fault = pl.when(pl.Series(hidden, dtype=pl.Boolean), fault="").then(pl.lit(OTHER_SECTION))
    return rows.with_columns(fault=fault.otherwise("fault"))


def _any_of_study(condition: pl.Expr) -> pl.Expr:
    """For each row, whether it holds for any row of the study. Some rows may lack a key."""
    has_uid, has_number = (pl.col(key).is_not_null() for key in KEYS)
    by_uid = has_uid & condition.any().over("study_uid")
    by_number = (condition & ~has_uid).any().over("accession")
    by_number |= ~has_uid & condition.any().over("accession")
    return condition | by_uid | (has_number & by_number)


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
    filled["addendum"] = ~pl.col("addendum").str.contains(NO_ADDENDUM)
    filled["findings"] &= not listed

    def headed(name: str) -> pl.Expr:
        text = pl.format(f"\n\n{name.upper()}:\n{{}}", name)
        return pl.when(filled[name]).then(text).otherwise(pl.lit(""))

    main = pl.when(filled["findings"]).then(headed("findings")).otherwise("report")
    # Columns of sections do not hold what was added to the whole report later.
    added = pl.col("report").str.extract(r"(?is)\baddend(?:um|a)\b.*", 0)
    added = pl.when(filled["findings"]).then("\n\nADDENDUM:\n" + added).fill_null("")
    text = main + headed("impression") + headed("addendum") + added
    return table.select(*STUDY, "status", text=text)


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
