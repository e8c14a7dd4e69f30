"""Raw reports cut into sentences, and what kind of thing a sentence seems to be.

The patterns are for polars, which searches a million sentences in seconds.
"""

import polars as pl

_ABBREVIATION = r"\b((?i:drs?|mrs?|ms|prof|vs|approx|e\.g|i\.e)|[A-Z])\. "
_WORD = r"\p{Lu}[\p{L}'\u2019-]+"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
_SIGNED = (
    r"\b(?i:(?:electronically|digitally) (?:signed|verified|authori[sz]ed|approved)|e-?signed"
    r"|(?:signed|dictated|transcribed|verified|authori[sz]ed|approved|finali[sz]ed|interpreted"
    r"|attested|prepared)(?: and \w+)? by|i(?:, [^,]{1,40},)? (?:have )?(?:personally )?reviewed"
    r"|(?:consultant|attending|staff) radiologist)\b"
    r"|\b(?i:(?:reported|read|reviewed) by)(?::| (?i:dr)\b| [A-Z][a-z.])"
    r"|\b(?:(?i:reporting radiographer|radiology (?:registrar|fellow|resident))|GMC|HCPC)\b"
    r"|\b(?i:signature|signed|radiologist|attending|resident|workstation(?: id)?):"
)
LOOKS_LIKE = {
    "a signature": rf"(?:{_SIGNED}).*",
    "a name": (
        rf"\b(?:Drs?|Mrs?|Ms|Prof|Doctor|DR\.|DRS\.)\.? (?:\p{{Lu}}\.? ?)*{_WORD}(?: {_WORD})?"
        rf"|\bdr\.? \.? ?\p{{L}}{{2,}}|\b(?i:patient name|name): \S+(?: \S+)?"
        rf"|(?:{_WORD},? )?(?:\p{{Lu}}\.? )?{_WORD},? (?:MD|M\.D|D\.O|FRCR|FRANZCR|MBBS|MBChB|RN)\b"
        rf"|{_WORD} {_WORD}, (?:DO|NP|PA-C)\b"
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
# Words that describe an image. A sentence without any may be boilerplate, or a bare name.
DESCRIBES = (
    r"(?i)lung|pulm|heart|cardi|mediast|pleur|pneum|effus|edema|oedema|consolid|opac|atelect|nodul"
    r"|infiltr|aort|hil(?:ar|um|a\b)|vascul|trache|diaphrag|costo|bon[ey]|osse|skelet|fract|spin"
    r"|\bribs?\b|tissue|tubes?\b|\blines?\b|cathet|device|normal|unremark|clear|acute|stable"
    r"|chang|negative|intact|disease|\bmass|lesion|\bfree air|airspace|\bnad\b|^no\b|^none\b"
)


def sentences(reports: pl.Expr) -> pl.Expr:
    """A list for each report, which must be on one line. Joined by spaces, they give it back."""
    kept = reports.str.replace_all(_ABBREVIATION, "${1}.\x00")
    cut = kept.str.replace_all(r"([.!?]) +", "${1}\n")
    return cut.str.replace_all("\x00", " ", literal=True).str.split("\n")


def found(texts: pl.Expr, kind: str) -> pl.Expr:
    """For each text, a list of its parts that look like this kind."""
    parts = texts.str.extract_all(LOOKS_LIKE[kind])
    if kind != "a name":
        return parts
    return parts.list.filter(~pl.element().str.contains(PLACEHOLDER))
