"""Cuts a report into sections, for the labeller and for the readers of whole reports."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

FINDINGS, IMPRESSION, ADDENDUM, SIGNATURE = "findings", "impression", "addendum", "signature"
TITLE = "title"  # of a view, such as "PA AND LATERAL CHEST:". It stands in for "FINDINGS:".
UNHEADED = "unheaded"
FIELD = "field"  # "LUNGS:" or any other unknown header, which stays in the text of its section
# The kinds of section that describe the image. The others name diseases that are not seen.
DESCRIPTIVE = (FINDINGS, TITLE, IMPRESSION, ADDENDUM, UNHEADED)

_CLOSING = ("recommendation", SIGNATURE)

_EXAM = r"(?:exam|examination|study|studies|film|films|imaging|radiograph|radiographs|x-?ray)"
_NAMES = {
    FINDINGS: r"findings?|(?:radiology |radiologist )?report|description|observations|results?",
    IMPRESSION: r"(?:findings? ?(?:and|&|/) ?|final |overall )?(?:impressions?|conclusions?)"
    r"|imp|opinion|summary|comments?|interpretation",
    "history": r"(?:(?:relevant |past )?(?:clinical|patient|medical) |relevant )?"
    r"(?:indications?(?:\(s\))?|history|hx)(?: ?(?:and|&|/) ?(?:indications?|history))?"
    r"|clinical(?: (?:details?|information|info|data|question|notes?|context|problem|query"
    r"|statement|summary|diagnosis|concern|findings))?"
    rf"|(?:reason|indications?)(?: for (?:the |this )?(?:{_EXAM}|request|referral|visit))?"
    r"|(?:admitting|referring|provisional|working) diagnosis|(?:signs and )?symptoms|pmhx?"
    r"|(?:chief|presenting) complaint|question|request|referral|background",
    "comparison": rf"(?:comparisons?(?:\(s\))?|prior|previous)(?: {_EXAM})?|priors|comp"
    rf"|reference {_EXAM}|compared (?:to|with)",
    "technique": rf"technique|(?:type of )?{_EXAM}(?: type| performed)?|procedure|protocol"
    r"|projection|views?|(?:image |technical )?quality",
    "recommendation": r"recommendations?(?:\(s\))?|recs?|advice|plan|follow[ -]?up|notification"
    r"|communication",
    ADDENDUM: r"(?:final )?addend(?:um|a)(?: report)?|amendment|wet ?read",
    SIGNATURE: r"signature|signed|(?:(?:reporting|consultant|attending) )?radiologist|attending"
    r"|resident|reporter",
    "identity": rf"(?:patient )?(?:name|id)|patient|mrn|dob|date of birth|(?:{_EXAM} )?date"
    r"|(?:accession|hospital|nhs)(?: no| number)?|(?:referring|ordering) (?:physician|doctor)",
}
_KIND = re.compile("|".join(f"(?P<{kind}>{names})" for kind, names in _NAMES.items()))
# In capitals, a longer header takes its kind from a word in it. The first that fits counts.
_KEYWORDS = {
    "history": re.compile("provisional|indication|reason|history"),
    IMPRESSION: re.compile("impression"),
    FINDINGS: re.compile("finding"),
    "comparison": re.compile("comparison"),
    ADDENDUM: re.compile("addendum"),
    TITLE: re.compile(
        r"chest(?! (?:wall|tube|drain))|portable|ribs|bone window|(?:pa|ap) and lat|frontal and"
        r"|lateral and (?:pa|ap)|(?:two|one|frontal|pa|ap|lateral) view|frontal (?:semi-)?upright"
    ),
}
# The headers that are recognised even if misspelt, and their kinds.
_SPELT = {
    FINDINGS: FINDINGS,
    IMPRESSION: IMPRESSION,
    "comparison": "comparison",
    "indication": "history",
}

_NAME = r"[A-Za-z][A-Za-z ()/,&-]{0,79}"
_SIGNED = (
    r"(?:(?:this )?(?:report|document) (?:was |has been )?)?"
    r"(?:(?:electronically|digitally) (?:signed|verified|authori[sz]ed|approved)|e-?signed"
    r"|(?:signed|reported|dictated|transcribed|verified|authori[sz]ed|approved|interpreted|read"
    r"|reviewed|finali[sz]ed)(?: and \w{1,12})? by)\b"
)
_INLINE = re.compile(
    r"\b(?P<inline>(?=[A-Z])(?i:findings|impression|conclusion|comparison|technique|addendum"
    r"|(?:clinical )?(?:history|indication)|clinical details)|Report):"
)
_HEADER = re.compile(
    r"^[ \t]*(?P<rule>_{20,}|FINAL REPORT[ \t]*$)"
    rf"|(?:^[ \t]*|(?<=[.!] ))(?P<signed>(?=[A-Z])(?i:{_SIGNED}))"
    r"|^[ \t]*(?P<named>Dr\.?(?: [A-Z][\w.'-]{0,30}){1,4}(?:,[^\n.]{0,60})?$"
    r"|[A-Z][\w .'-]{1,40},? (?:M\.?D\.?|D\.O\.|FRCR|MBBS|MBChB)[ \t]*$"
    r"|(?:Consultant|Attending|Staff) Radiologist\b)"
    rf"|(?:^[ \t*#]*|(?<=[.?!;|] ))(?P<opening>{_NAME})\**:(?!\d\d\b)\**"
    rf"|^[ \t*#]*(?P<alone>(?=[A-Z]){_NAME}?)(?:[ \t*]{{0,9}}$| [-\u2013\u2014] )"
    rf"|{_INLINE.pattern}",
    re.MULTILINE,
)
# Other hospitals' names for findings and impression, which MIMIC-CXR's makers do not take.
_NOT_MIMICS = re.compile(
    r"(?:\w+ )?REPORT|DESCRIPTION|OBSERVATIONS|RESULTS?|IMP|OPINION|SUMMARY|COMMENTS?"
    r"|INTERPRETATION"
)
_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_LINE_END = re.compile(r"\n(?=[ \t]{0,9}[A-Z][a-z])|(?<=[.?!])[ \t]{0,9}\n")
_ASKS = r"\?|(?i:query|r/o|rule out|eval|assess|please|exclude|concern|question)|[^.?]{0,40}\?"
_SENTENCE_END = re.compile(rf"(?<!\bDr)(?:\.|(?<=\w)\?) (?! ?(?:{_ASKS}))")


class Section(NamedTuple):
    """One section of a report: its kind, such as findings or history, and its text."""

    kind: str
    text: str  # as it was written, line breaks included


class MimicSections(NamedTuple):
    """The parts of a report that MIMIC-CXR's makers extract. An absent part is ""."""

    findings: str
    impression: str
    last_paragraph: str  # only where there is neither of those


class _Header(NamedTuple):
    kind: str
    name: str
    start: int
    end: int


def sections(report: str) -> list[Section]:
    """Splits a report into its non-empty sections, in order.

    A report without headers is one section, of kind UNHEADED.
    """
    report = "\n".join(report.splitlines())  # one kind of line break
    headers = [_Header(UNHEADED, "", 0, 0)]
    for header in _headers(report):
        if header.kind != FIELD:
            headers.append(header)
        elif headers[-1].kind not in (*DESCRIPTIVE, SIGNATURE) and _opens_line(report, header):
            headers.append(_Header(UNHEADED, "", header.start, header.start))
    has_findings = any(header.kind == FINDINGS for header in headers)
    ends = [header.start for header in headers[1:]] + [len(report)]
    found: list[Section] = []
    described = False
    for header, end in zip(headers, ends, strict=True):
        text = report[header.end : end].strip()
        described = described or header.kind in (FINDINGS, IMPRESSION)
        signs_off = header.kind == SIGNATURE and any("." in s.text for s in found[-2:])
        if header.kind in DESCRIPTIVE or signs_off or (described and header.kind in _CLOSING):
            found.append(Section(header.kind, text))
            continue
        # Nothing says where this one ends, and the description may follow without a header.
        cut = _BLANK_LINE.search(text)
        if not cut and (described or not has_findings):
            cut = _LINE_END.search(text) or (
                _SENTENCE_END.search(text) if end == ends[-1] else None
            )
        at = cut.end() if cut else len(text)
        found += [Section(header.kind, text[:at].strip()), Section(UNHEADED, text[at:].strip())]
    return [section for section in found if section.text]


def mimic_sections(report: str) -> MimicSections:
    """Extracts a report's findings and impression by the rules of MIMIC-CXR's makers.

    Those rules make references match published ones. Only a header in capitals that opens a line
    counts, and any such header ends a section. An empty section is skipped, and of two with one
    meaning the later is taken.
    """
    report = "\n".join(report.splitlines()) + "\n"
    headers: list[_Header] = []
    for header in _headers(report):
        ruled = header.name.startswith("_")
        formal = (
            header.name.isupper() and report[header.end - 1] == ":" and report[header.end].isspace()
        )
        # They read the line straight under a header as text: "FINDINGS:", then "LUNGS: Clear."
        under = headers and header.start == headers[-1].end + 1 and header.kind in (FIELD, TITLE)
        if (ruled or formal) and _opens_line(report, header) and not under:
            headers.append(header)
    found = {FINDINGS: "", IMPRESSION: ""}
    ends = [header.start for header in headers[1:]] + [len(report)]
    for header, end in zip(headers, ends, strict=False):
        kind = FINDINGS if header.kind == TITLE else header.kind
        if kind in found and not _NOT_MIMICS.fullmatch(header.name):
            found[kind] = " ".join(report[header.end : end].split()) or found[kind]
    last = ""
    if not any(found.values()):
        body = report[headers[-1].end :] if headers else report.lstrip()
        last = " ".join("".join(_BLANK_LINE.split(body, 1)[1:]).split())
    return MimicSections(found[FINDINGS], found[IMPRESSION], last)


def _opens_line(report: str, header: _Header) -> bool:
    return header.start == 0 or report[header.start - 1] == "\n"


def _headers(report: str) -> Iterator[_Header]:
    """Yields the report's headers, sign-offs and ruled lines, in order."""
    if not any(sign in report for sign in (":", "\n", " - ", " by", "igned")):
        return  # most reports, and the search is slow
    position = 0
    while match := _HEADER.search(report, position):
        form = str(match.lastgroup)
        name = match[form].strip()
        position = match.end()
        if form == "rule":  # it sets an addendum off from the report
            yield _Header(UNHEADED, name, *match.span())
        elif form in ("signed", "named"):
            yield _Header(SIGNATURE, name, match.start(), match.start())
        elif form == "alone":
            kind = _kind(name, exactly=True)
            if kind != FIELD:
                yield _Header(kind, name, *match.span())
        else:
            kind = _kind(name, exactly=False)
            inner = _INLINE.search(report, match.start(form) + 1, position)
            if kind == FIELD and inner:  # "No effusion Impression: normal"
                yield _Header(_kind(inner["inline"], exactly=True), inner["inline"], *inner.span())
            else:
                yield _Header(kind, name, *match.span())


@lru_cache(maxsize=10_000)
def _kind(header: str, *, exactly: bool) -> str:
    """Returns the kind of section that a header opens, or FIELD for an unknown header.

    Unless `exactly` is set, a keyword in capitals or a near spelling is enough.
    """
    name = " ".join(header.lower().split())
    if known := _KIND.fullmatch(name):
        return str(known.lastgroup)
    if exactly:
        return FIELD
    if header.isupper():
        for kind, keyword in _KEYWORDS.items():
            if keyword.search(name):
                return kind
    misspelt = get_close_matches(name, _SPELT, n=1, cutoff=0.85)
    return _SPELT[misspelt[0]] if misspelt else FIELD
