"""Finds text in users' own reports that a model should not learn, such as names and dates.

It goes by patterns, so it misses things. It is no de-identification. The patterns are for polars,
which searches a million sentences in seconds.
"""

import re
from collections.abc import Iterable
from functools import cache

import polars as pl

from medcycle.errors import examples
from medcycle.model.data.readers.data_set import DataSet
from medcycle.model.labels.phrases import Phrases, Term

FEWEST = 10  # reports, to say that most of them share something
HEADED = r"(?i)^(?:clinical )?(?:exam|examination|history|indication|comparison|technique)s?:"
SENTENCE = pl.col("sentence")

_ABBREVIATION = r"\b((?i:drs?|mrs?|ms|prof|vs|approx|e\.g|i\.e)|[A-Z])\. "
_LETTERED = r"\b((?i:segment|type|hepatitis|vitamin|zone|grade|class|stage|image|kerley) [A-Z]\.) "
_WORD = r"\p{Lu}[\p{L}'\u2019-]+"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
_SIGNED = (
    r"\b(?i:(?:electronically|digitally) (?:signed|verified|authori[sz]ed|approved)|e-?signed"
    r"|(?:signed|dictated|transcribed|verified|authori[sz]ed|approved|finali[sz]ed|interpreted"
    r"|attested|prepared)(?: and \w+)? by|i(?:, [^,]{1,40},)? (?:have )?(?:personally )?reviewed"
    r"|(?:consultant|attending|staff) radiologist)\b"
    r"|\b(?i:(?:reported|read|reviewed) by)(?::| (?i:dr)\b| [A-Z][a-z.])"
    r"|\b(?:(?i:reporting radiographer|radiology (?:registrar|fellow|resident))|GMC|HCPC)\b"
    r"|\b(?i:signature|signed|radiologist|attending|resident|workstation(?: id)?|author|reader"
    r"|reported|reporter|doctor|physician|consultant|radiographer|technologist):"
)
LOOKS_LIKE = {
    "a signature": rf"(?:{_SIGNED}).*",
    "a name": (
        rf"\b(?:Drs?|Mrs?|Ms|Prof|Doctor|Nurse|DR\.|DRS\.)\.? (?:\p{{Lu}}\b\.? ?)*{_WORD}"
        rf"(?: {_WORD})?|\bdr\.? \.? ?\p{{L}}{{2,}}|\b(?i:patient name|name): \S+(?: \S+)?"
        rf"|(?:{_WORD},? )?(?:\p{{Lu}}\.? )?{_WORD},? (?:MD|M\.D|D\.O|FRCR|FRANZCR|MBBS|MBChB|RN)\b"
        rf"|{_WORD} {_WORD}, (?:DO|NP|PA-C)\b|(?:\p{{Lu}}\.? |{_WORD} )?{_WORD}, Radiologist\b"
        rf"|\b(?:called|given|phoned|discussed|communicated) (?:to|with) {_WORD} {_WORD}"
        rf"|\b(?:DR|Dr) {_WORD} (?i:was )?(?i:informed|notified|paged|aware)\b"
    ),
    "a date": (
        r"\b(?:\d{1,2}[/-]\d{1,2}[/-](?:\d{4}|\d\d)|\d{1,2}\.\d{1,2}\.\d{4}|\d{4}[/-]\d\d[/-]\d\d"
        rf"|\d{{1,2}}(?:st|nd|rd|th)?[ -]{_MONTH},?[ -]\d{{4}}"
        rf"|{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?,? \d{{4}})\b"
    ),
    "a record number": (
        r"\b[A-Za-z]{0,4}-?\d{6,}\b|\b\d{3}[- ]\d{2,3}[- ]\d{4}\b"
        r"|\b(?i:mrn|accession|(?:patient|hospital|nhs) (?:id|no|number))\b\W*[A-Za-z-]*\d[\w-]*"
    ),
}
PLACEHOLDER = r"(?i)\bx{3,}\b|_{3,}"  # where a name has been taken out
INSTITUTION = re.compile(r"^.*\b(?:Hospitals?|Medical Cent(?:er|re)|Clinic|NHS)\b.*$", re.MULTILINE)
# Words that describe an image, besides the labeller's findings.
DESCRIBING = re.compile(
    r"lung|pulm|heart|cardi|mediast|pleur|pneum|aort|\bhil(?:ar|um|a)\b|vascul|trache|diaphrag"
    r"|costo|\bbon[ey]|osse|skelet|\bspin[ea]|\bribs?\b|tissue|\blines?\b|device|normal|unremark"
    r"|\bclear|acute|stable|change|negative|intact|disease|\bnad\b|\bclips?\b|\bwires?\b|ectomy"
    r"|otomy|osis\b|itis\b|volvul|dissect|embol|perforat|abscess|foreign bod|^no\b|^none\b",
    re.IGNORECASE,
)
# Two or three capitalised words. In capitals throughout, only without a full stop.
BARE_NAME = (
    r"^\W*(?:(?:\p{Lu}(?:\p{Ll}[\p{L}'-]*|\.)?,? ){1,2}\p{Lu}[\p{L}'-]*\p{Ll}(?:/\p{L}{2,3})?\.?"
    r"|(?:\p{Lu}[\p{Lu}'-]*\.?,? ){1,2}\p{Lu}[\p{Lu}'-]+)$"
)

_phrases = cache(Phrases)


def review_all(sets: Iterable[DataSet]) -> tuple[str, ...]:
    """Returns warnings on the reports in users' own tables. Public sets are de-identified."""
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
    return examples((repr(text[:70]) for text in texts), 3)


def stated_findings(text: str) -> list[Term]:
    """Returns the built-in labeller's terms for findings that occur in a text, denied ones too."""
    terms, _ = _phrases().find(re.findall(r"[a-z0-9]+", text.lower()))
    return [term for term in terms if term.kind == "finding"]


def describes(text: str) -> bool:
    """Returns whether a text says anything about an image, unlike boilerplate or a name."""
    text = INSTITUTION.sub(lambda line: line[0] if line[0].endswith(".") else "", text)
    return bool(DESCRIBING.search(text) or stated_findings(text))


def bare_names(distinct: pl.Series) -> pl.Series:
    """Returns the sentences that seem to be only a person's name.

    Such a sentence has only capitalised words, which no other sentence uses in small letters.
    """
    usual = {*distinct.str.extract_all(r"\b\p{Ll}+\b").explode().unique()}
    names = [
        text
        for text in distinct.filter(distinct.str.contains(BARE_NAME))
        if usual.isdisjoint(re.findall(r"\w{3,}", text.lower().partition("/")[0]))
        and not describes(text)
    ]
    return pl.Series(names, dtype=pl.String)


def sentences(reports: pl.Expr) -> pl.Expr:
    """Splits each one-line report into a list of sentences. Joined by spaces, they restore it."""
    kept = reports.str.replace_all(_LETTERED, "${1}\n").str.replace_all(_ABBREVIATION, "${1}.\x00")
    cut = kept.str.replace_all(r"([.!?]) +", "${1}\n")
    return cut.str.replace_all("\x00", " ", literal=True).str.split("\n")


def found(texts: pl.Expr, kind: str) -> pl.Expr:
    """Returns for each text a list of its parts that look like this `kind`, a key of LOOKS_LIKE."""
    parts = texts.str.extract_all(LOOKS_LIKE[kind])
    if kind != "a name":
        return parts
    return parts.list.filter(~pl.element().str.contains(PLACEHOLDER))
