"""The part of a hospital's report that describes the image."""

import html
import re
from collections.abc import Sequence
from itertools import groupby

import polars as pl

from medcycle.model.data.data_set import section_text
from medcycle.model.data.prose import DESCRIBES, found, sentences
from medcycle.model.data.readers import cells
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
EXAM_TITLE = re.compile(r"(?:\A|(?<=\n\n))(?:XR|X-?ray|CXR)\b[^\n.:]{0,40}:[ \t]*$", re.I | re.M)
DASHED = re.compile(
    r"(?:^|(?<=\. )|(?<=\| ))([A-Z]{4,20}(?: [A-Z]{2,20})?) ?[-\u2013\u2014](?=\s)", re.M
)
COMBINED = re.compile(r"findings? ?(?:and|&|/) ?(?:impression|conclusion)s?\W*[:\n]", re.IGNORECASE)
NOT_OF_THE_IMAGE = (
    r"(?i)^\W*(?:end of (?:the )?(?:report|impression|document)|page \d+(?: of \d+)?)\W*$"
    r"|\b(?:discussed|communicated|telephoned|phoned|conveyed|relayed) (?:with|to|by)\b"
)
INSTITUTION = r"(?m)^.*\b(?:Hospitals?|Medical Cent(?:er|re)|Clinic|NHS)\b.*$"
BARE_NAME = r"^\W*(?:\p{Lu}(?:\p{Ll}[\p{L}'-]*|\.),? ){1,2}\p{Lu}[\p{L}'-]*\p{Ll}\.?$"


def findings_and_impression(report: str) -> tuple[str, str]:
    """Each on one line. Text under no header is the findings, unless a header names those."""
    report = html.unescape(TAG.sub("", BREAK.sub("\n", report)))
    report = RULE.sub("", "\n".join(line.rstrip() for line in report.splitlines()))
    report = DATED_ADDENDUM.sub("ADDENDUM: ", CLOSED_ADDENDUM.sub("", report))
    parts = _original(sections(DASHED.sub(r"\n\1:", EXAM_TITLE.sub("", report))))
    described = _under(parts, FINDINGS) or _under(parts, TITLE) or _under(parts, UNHEADED)
    impression = _under(parts, IMPRESSION)
    return described or (impression if COMBINED.search(report) else ""), impression


def chosen_text(findings: str, impression: str, section: str) -> str:
    """One section may be both."""
    return findings if findings == impression else section_text(findings, impression, section)


def _original(whole: list[Section]) -> list[Section]:
    """Without addenda, which may have findings of their own, and what follows the signature."""
    pieces: list[list[Section]] = [[]]
    for section in whole:
        if section.kind == ADDENDUM:
            pieces.append([])
        pieces[-1].append(section)
        if section.kind == SIGNATURE:
            pieces.append([])
    own = [piece for piece in pieces if piece and piece[0].kind != ADDENDUM]
    headed = (p for p in (*own, *pieces) if any(s.kind in (FINDINGS, IMPRESSION) for s in p))
    described = (p for p in own if any(re.search(DESCRIBES, section.text) for section in p))
    # An addendum that stands alone in its row is no report.
    chosen = next(headed, None) or next(described, [])
    return chosen if chosen in own or any(s.kind == FINDINGS for s in chosen) else []


def _under(parts: list[Section], kind: str) -> str:
    """The last run of this kind, since a title such as "RADIOLOGY REPORT" reads as a header too."""
    if kind in (TITLE, UNHEADED):  # what follows the impression does not stand in for findings
        kinds = [section.kind for section in parts]
        parts = parts[: kinds.index(IMPRESSION)] if IMPRESSION in kinds else parts
    runs = [list(run) for each, run in groupby(parts, lambda s: s.kind) if each == kind]
    texts = ["\n\n".join(section.text for section in run) for run in runs]
    if kind in (TITLE, UNHEADED):  # a letterhead has no header either
        texts = [text for text in texts if re.search(DESCRIBES, text)]
    paragraphs = re.split(r"\n{2,}", texts[-1]) if texts else []
    return cells.report("\n\n".join(text for text in paragraphs if not _is_label(text)))


def _is_label(paragraph: str) -> bool:
    """A letterhead, a line of ids or a block of name and grade: capitals, and no sentence."""
    words = paragraph.split()
    capitalised = sum(word.istitle() or not word.isalpha() for word in words)
    describes = re.search(DESCRIBES, re.sub(INSTITUTION, "", paragraph))
    return 2 * capitalised > len(words) > 2 and not describes and not paragraph.endswith((".", ":"))


def without_asides(reports: pl.Series, drop: Sequence[str]) -> tuple[pl.Series, pl.Series]:
    """The reports without the sentences that sign, name or tell someone, and those sentences."""
    split = pl.select(sentences(pl.lit(reports))).to_series()
    each, sentence = split.explode().unique().drop_nulls().to_frame("sentence"), pl.col("sentence")
    # Capitalised words are a name if the reports never use them in small letters.
    usual = each["sentence"].str.extract_all(r"\b\p{Ll}+\b").explode().unique().drop_nulls()
    words = sentence.str.to_lowercase().str.extract_all(r"\p{L}{2,}")
    unusual = ~words.list.eval(pl.element().is_in(usual.implode())).list.any()
    asides = each.filter(
        pl.any_horizontal(
            sentence.str.contains(NOT_OF_THE_IMAGE),
            sentence.str.contains(BARE_NAME) & ~sentence.str.contains(DESCRIBES) & unusual,
            *(found(sentence, kind).list.len() > 0 for kind in ("a signature", "a name")),
            *(sentence.str.to_lowercase().str.contains(x.lower(), literal=True) for x in drop),
        )
    )["sentence"]
    return split.list.filter(~pl.element().is_in(asides.implode())).list.join(" "), asides
