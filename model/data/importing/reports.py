"""Reads an export's table of reports, and settles on the report of each study."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from medcycle.columns import EMPTY
from medcycle.errors import InputError, examples
from medcycle.model.data.importing import ImportLog
from medcycle.model.data.importing.cleaning import (
    ADDED_TO,
    OTHER_SECTION,
    Cleaned,
    cleaned_reports,
    hides_abnormality,
)
from medcycle.model.data.importing.report_text import Parts, report_parts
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
# HL7's letters, and record systems' words. A status has the first kind of which it holds a word.
STATUS_WORDS = {
    "withdrawn": "x w d cancelled canceled cancel error deleted void voided withdrawn retracted",
    "draft": "p r i s draft preliminary prelim provisional interim pending partial incomplete wet "
    "progress process dictated transcribed unsigned unverified unapproved unauthorised "
    "unauthorized unedited",
    "addendum": "addendum addenda addended appended",
    "corrected": "c corrected correction amended amendment edited revised modified",
    "final": "f final finalised finalized signed verified approved authorised authorized complete "
    "completed reported",
}
FILLER_WORDS = "report result results status read entered in with and electronically"
NEGATIONS = {"not", "non", "no", "awaiting"}
_KINDS = {kind: set(words.split()) for kind, words in STATUS_WORDS.items()}
_KNOWN_WORDS = set[str]().union(FILLER_WORDS.split(), *_KINDS.values())


def read_reports(
    path: Path, named: Mapping[str, str], section: str, drop: Sequence[str], log: ImportLog
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the usable reports, and the keys of the studies that an addendum puts in doubt.

    A report has the keys, `name`, `patient`, `report`, and `described`, which is both sections.
    """
    sheets = read_sheets(path, named, USUAL, _lacking, log)
    rows = pl.concat(_whole_reports(sheet, "report" in named, log) for sheet in sheets)
    if rows["text"].str.starts_with("{\\rtf").any():
        raise InputError(f"The reports in {path} are RTF. Export them as plain text.")
    rows = _without_drafts(rows, log)
    texts = tracked(rows.select("text", "kind").iter_rows(), len(rows), "Reading reports")
    cleaned, asides = cleaned_reports([_parts(*row) for row in texts], section, drop)
    what = "sentences or clauses that sign or name someone, or match --drop"
    log.count(pl.Series(asides, dtype=pl.String).str.head(60), what)
    rows = rows.hstack(
        pl.DataFrame(cleaned, dict.fromkeys(Cleaned._fields, pl.String), orient="row")
    )
    long = pl.col("text").str.len_chars() > MAX_REPORT_CHARACTERS
    rows = rows.with_columns(fault=pl.when(long).then(pl.lit(TOO_LONG)).otherwise("fault"))
    rows = _with_sections_compared(_latest(rows, log), section)
    amended = rows.filter(fault=ADDED_TO).select(KEYS)
    for fault in sorted({*rows["fault"]} - {""}):
        log.count(rows.filter(fault=fault)["name"], f"reports {fault}")
    rows = rows.filter(~_any_of_study(pl.col("fault") != ""))

    kept = rows.filter(pl.col("report") != "")
    lacking = rows.join(kept, on="name", how="anti")["name"]
    what = "findings or impression" if section == "both" else section
    hint = ""
    if (rows["described"] != "").sum() > 1.25 * len(kept):
        hint = " --section both takes whichever of findings and impression a report has."
    if kept.is_empty():
        raise InputError(f"No usable report in {path} has {what}.{hint}{log.so_far}")
    log.count(lacking, f"reports without {what}")
    if hint:
        log.warnings.append(f"Many reports have no {what}.{hint}")
    return kept.select(*STUDY, "report", "described"), amended


def _lacking(table: pl.DataFrame) -> str:
    """Says that a sheet has no column of reports, or returns "" if it has one."""
    if not any(name in table and table[name].str.contains(r"\pL \pL").any() for name in TEXTS):
        return "has no column of reports. Name it with --report-column"
    return ""


def _whole_reports(table: pl.DataFrame, chosen: bool, log: ImportLog) -> pl.DataFrame:
    """Gathers each report into one `text`, though it may be spread over columns or rows.

    With `chosen`, the user has named the reports' column, so columns of sections are ignored.
    """
    absent = (name for name in (*TEXTS, "patient", "status") if name not in table)
    table = table.with_columns(**dict.fromkeys(absent, pl.lit("")))
    blank = pl.col(TEXTS).str.to_lowercase().is_in([word for word in EMPTY if word != "none"])
    table = table.with_columns(pl.when(~blank).then(pl.col(TEXTS)).otherwise(pl.lit("")))
    if "line" in table:
        table = _lines_joined(table, log)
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


def _lines_joined(table: pl.DataFrame, log: ImportLog) -> pl.DataFrame:
    """Joins the rows that are the numbered lines of one report, in the order of their numbers."""
    line = pl.col("line")
    report = (*STUDY, "status")
    numbered = table.with_columns(line.cast(pl.Float64, strict=False))
    if 2 * numbered["line"].count() <= len(table):  # it is another kind of line
        return table
    numbered = log.without(numbered, line.is_null(), "name", "rows without a line's number")
    # In merged cells, the ids stand beside the first line alone.
    follows = pl.all_horizontal(pl.col(KEYS).is_null()) & (line > line.shift()).fill_null(False)
    numbered = numbered.with_columns(pl.col(report).first().over((~follows).cum_sum()))
    numbered = numbered.unique([*report, "line", *TEXTS], maintain_order=True)
    mixed = line.n_unique().over(report) < pl.len().over(report)
    numbered = log.without(numbered, mixed, "name", "reports with two lines of one number")
    whole = numbered.sort("line", maintain_order=True).group_by(report, maintain_order=True)
    return whole.agg(pl.col(TEXTS).str.join("\n").str.strip_chars())


def _without_drafts(rows: pl.DataFrame, log: ImportLog) -> pl.DataFrame:
    """Adds the `kind` of each status, and leaves out the rows that are no valid report."""
    rows = rows.with_columns(kind=cells.mapped(rows["status"], _status_kind))
    unknown = rows.filter(KIND.is_in(["unknown", "negated"]))["status"].unique().sort()
    if len(unknown):
        log.warnings.append(
            f"Unknown statuses: {examples(map(repr, unknown), 12)}. Their rows never replace "
            "another. Write Final, Corrected, Addendum or Draft in their place."
        )
    rows = log.without(rows, KIND == "withdrawn", "name", "reports cancelled or in error")
    return log.without(rows, KIND == "draft", "name", "drafts")


def _status_kind(status: str) -> str:
    """Classifies a report's status as a key of STATUS_WORDS, or as "negated" or "unknown".

    "Not corrected" is negated. A blank status gives "".
    """
    words = set(re.findall(r"\w+", status.lower()))
    if not words:
        return ""
    if words & NEGATIONS:
        return "draft" if words & _KINDS["final"] else "negated"
    kind = next((kind for kind, names in _KINDS.items() if names & words), "unknown")
    # "Cancelled by ward" is cancelled, but "Final pathology" may be no report.
    if kind in ("withdrawn", "draft") and any(len(word) > 1 for word in words & _KINDS[kind]):
        return kind
    return kind if words <= _KNOWN_WORDS else "unknown"


def _parts(text: str, kind: str) -> Parts:
    """Sorts one row's text into its parts. A text that is too long gives empty parts."""
    if len(text) > MAX_REPORT_CHARACTERS:
        return Parts()
    parts = report_parts(text)
    if kind == "addendum" and not parts.addenda:  # only the status says what the text is
        return Parts(addenda=cells.report(text))
    return parts


def _latest(rows: pl.DataFrame, log: ImportLog) -> pl.DataFrame:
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
    return log.without(rows, replaced, "name", "reports that a later one replaces")


def _with_sections_compared(rows: pl.DataFrame, section: str) -> pl.DataFrame:
    """Sets the fault of a row whose section reads as normal, if another row of its study does not.

    This applies `hides_abnormality` to the exports that have a row for each section.
    """
    other = pl.col("described").filter(pl.col("report") == "").str.join(" ").over(STUDY)
    pairs = rows.select("report", other).iter_rows()
    hidden = [all(pair) and hides_abnormality(pair[0], pair[1], section) for pair in pairs]
    fault = pl.when(pl.Series(hidden, dtype=pl.Boolean), fault="").then(pl.lit(OTHER_SECTION))
    return rows.with_columns(fault=fault.otherwise("fault"))


def _any_of_study(condition: pl.Expr) -> pl.Expr:
    """Returns for each row whether the condition holds for any row of the same study.

    Some of a study's rows may lack one of the two keys.
    """
    has_uid, has_number = (pl.col(key).is_not_null() for key in KEYS)
    by_uid = has_uid & condition.any().over("study_uid")
    by_number = (condition & ~has_uid).any().over("accession")
    by_number |= ~has_uid & condition.any().over("accession")
    return condition | by_uid | (has_number & by_number)
