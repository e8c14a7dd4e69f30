"""Finds the parts of a hospital's report that describe the image."""

import html
import re
from itertools import chain, dropwhile, pairwise, takewhile
from typing import NamedTuple

from medcycle.model.data.corpus.review import describes, stated_findings
from medcycle.model.data.readers import cells
from medcycle.model.data.readers.data_set import section_text
from medcycle.model.labels.sections import (
    ADDENDUM,
    FINDINGS,
    IMPRESSION,
    SIGNATURE,
    TITLE,
    UNHEADED,
    Section,
    sections,
)

# A line break as HL7, HTML and database dumps write it.
BREAK = re.compile(r"\\\.br\\|(?:\\r)?\\n|</?(?:br|p|div|li|tr|h\d)\b[^<>]{0,200}>", re.IGNORECASE)
TAG = re.compile(r"</?(?:html|body|span|font|[biu]|em|strong|[ou]l|table|td)\b[^<>]{0,200}>", re.I)
RULE = re.compile(r"^[ \t]*[-=*~#]{2,}[ \t]*|[ \t]*[-=*~#]{2,}[ \t]*$", re.MULTILINE)
# Addenda, titles and headers in forms that the section parser does not know.
CLOSED_ADDENDUM = re.compile(
    r"^ADDENDUM (?:START|BEGINS?)\b.*?^ADDENDUM ENDS?\b", re.I | re.M | re.S
)
DATED_ADDENDUM = re.compile(r"^(?=ADDENDUM +(?:by\b|[#(\d]))", re.IGNORECASE | re.MULTILINE)
OTHER_ADDENDUM = re.compile(
    r"(?:^|(?<=\. ))(?:addendum [a-z ]{1,30}|correction|erratum|supplement(?:ary|al) report):",
    re.IGNORECASE | re.MULTILINE,
)
EXAM_TITLE = re.compile(r"(?:\A|(?<=\n\n))(?:XR|X-?ray|CXR)\b[^\n.:]{0,40}:[ \t]*$", re.I | re.M)
DASHED = re.compile(
    r"(?:^|(?<=\. )|(?<=\| ))([A-Z]{4,20}(?: [A-Z]{2,20})?) ?[-\u2013\u2014](?=\s)", re.M
)
COMBINED = re.compile(r"findings? ?(?:and|&|/) ?(?:impression|conclusion)s?\W*[:\n]", re.IGNORECASE)
DESCRIPTIVE = (FINDINGS, TITLE, UNHEADED)
REQUEST = ("history", "identity", "technique", "comparison")  # these name what is not seen
FIELD = re.compile(r"[A-Za-z ]{3,40}:")
SENTENCE_BREAK = re.compile(r"(?<=[.!?]) ")


class Parts(NamedTuple):
    """A report's text, sorted into four parts that are each on one line."""

    findings: str = ""
    impression: str = ""
    addenda: str = ""
    outside: str = ""  # the other sentences, apart from the request: advice or a footer, say


def report_parts(report: str) -> Parts:
    """Sorts a raw report's text into findings, impression, addenda and the rest.

    Text under no header counts as the findings, unless a header names those.
    """
    report = html.unescape(TAG.sub("", BREAK.sub("\n", report)))
    report = RULE.sub("", "\n".join(line.rstrip() for line in report.splitlines()))
    closed = CLOSED_ADDENDUM.findall(report)
    report = DATED_ADDENDUM.sub("ADDENDUM: ", CLOSED_ADDENDUM.sub("", report))
    report = OTHER_ADDENDUM.sub("ADDENDUM:", report)
    report = EXAM_TITLE.sub(lambda title: title[0] if stated_findings(title[0]) else "", report)
    whole = sections(DASHED.sub(r"\n\1:", report))
    original, added = _original_and_addenda(whole)
    impression = _impression(original)
    findings = _findings(original) or (impression if COMBINED.search(report) else "")
    addenda = cells.report("\n\n".join([*closed, *(section.text for section in added)]))
    outside = _outside([s for s in whole if s not in added], f"{findings} {impression}")
    return Parts(findings, impression, addenda, outside)


def chosen_text(findings: str, impression: str, section: str) -> str:
    """Returns the text of the chosen section. If the two sections are the same, it stands once."""
    return findings if findings == impression else section_text(findings, impression, section)


def _original_and_addenda(whole: list[Section]) -> tuple[list[Section], list[Section]]:
    """Divides sections into the original report, up to its signature, and the addenda.

    An addendum may have findings of its own.
    """
    pieces: list[list[Section]] = [[]]
    for section in whole:
        if section.kind == ADDENDUM:
            pieces.append([])
        pieces[-1].append(section)
        if section.kind == SIGNATURE:
            pieces.append([])
    own = [piece for piece in pieces if piece and piece[0].kind != ADDENDUM]
    headed = (p for p in (*own, *pieces) if any(s.kind in (FINDINGS, IMPRESSION) for s in p))
    described = (p for p in own if any(describes(section.text) for section in p))
    # An addendum that stands alone in its row is no report.
    chosen = next(headed, None) or next(described, [])
    original = chosen if chosen in own or any(s.kind == FINDINGS for s in chosen) else []
    added = [
        section
        for piece in pieces
        if piece not in own
        for section in piece
        if section.kind == ADDENDUM or (piece is not original and section.kind not in REQUEST)
    ]
    return original, added


def _outside(parts: list[Section], taken: str) -> str:
    """Returns the sentences that are neither in the `taken` text nor part of the request.

    A history belongs to the request, and may run on for lines without a header.
    """
    texts = (
        section.text
        for before, section in pairwise([Section("", ""), *parts])
        if (section.kind not in REQUEST or (before.kind, section.kind) == (FINDINGS, "comparison"))
        and ((before.kind, section.kind) != ("history", UNHEADED) or FIELD.match(section.text))
    )
    sentences = (s.rstrip(".") for text in texts for s in SENTENCE_BREAK.split(cells.report(text)))
    return " ".join(f"{sentence}." for sentence in sentences if sentence not in taken)


def _findings(parts: list[Section]) -> str:
    """Returns the findings: the text from where the description begins, up to the impression.

    A header alone does not show that place, since "RADIOLOGY REPORT" and "Description:" both read
    as one.
    """
    kinds = [section.kind for section in parts]
    if IMPRESSION in kinds and not any(map(_describes, parts[: kinds.index(IMPRESSION)])):
        # The impression may come first, with the findings after it.
        after = parts[kinds.index(IMPRESSION) :]
        parts = list(dropwhile(lambda section: section.kind != FINDINGS, after)) or parts
    parts = [*takewhile(lambda section: section.kind != IMPRESSION, parts)]
    headed = [at for at, section in enumerate(parts) if section.kind == FINDINGS]
    starts = chain(
        (at for at in headed if _describes(parts[at])),
        (at for at, s in enumerate(parts) if _describes(s) and not _is_history(parts, at)),
        headed[-1:],
    )
    texts = []
    for section in parts[next(starts, len(parts)) :]:
        if section.kind in DESCRIPTIVE:
            texts.append(section.text)
        elif section.kind == "comparison":  # in the middle, where the description goes on after it
            texts += filter(describes, section.text.split(". ", 1)[1:])
        elif section.kind == "recommendation":
            break
    return _one_line(texts)


def _describes(section: Section) -> bool:
    """Returns whether a section may hold findings, and says something about the image."""
    return section.kind in DESCRIPTIVE and describes(section.text)


def _is_history(parts: list[Section], at: int) -> bool:
    """Returns whether the section at this position is the rest of a history.

    The parser keeps one line of a history, and leaves the others without a header.
    """
    around = [section.kind for section in parts[max(0, at - 1) : at + 2]]
    later = any(map(_describes, parts[at + 1 :])) and len(parts[at].text.split(". ")) == 1
    return around[:2] == ["history", UNHEADED] and later and not parts[at].text.endswith(".")


def _impression(parts: list[Section]) -> str:
    """Returns the first impression, with the sections of that kind that follow it directly.

    A later "Comment:" may be a disclaimer.
    """
    run = takewhile(
        lambda s: s.kind == IMPRESSION, dropwhile(lambda s: s.kind != IMPRESSION, parts)
    )
    texts = [section.text for section in run]
    return _one_line([*filter(describes, texts)] or texts[:1])


def _one_line(texts: list[str]) -> str:
    """Joins texts into one line, without their letterheads and blocks of names."""
    paragraphs = re.split(r"\n{2,}", "\n\n".join(texts))
    return cells.report("\n\n".join(text for text in paragraphs if not _is_letterhead(text)))


def _is_letterhead(paragraph: str) -> bool:
    """Returns whether a paragraph is a letterhead, a line of ids or a block of name and grade.

    Such a paragraph is mostly capitalised, is no sentence, and describes nothing.
    """
    words = paragraph.split()
    capitalised = sum(word.istitle() or not word.isalpha() for word in words)
    headline = 2 * capitalised > len(words) > 2 and not paragraph.endswith((".", ":"))
    return headline and not describes(paragraph)
