"""Cuts a report into the sentences that describe the image, each a list of words.

Commas and colons are dropped, because R2Gen's cleaning drops them too: rules that never see
them give a raw report and its cleaned form the same labels.
"""

import re
import unicodedata

# Sections that say why the image was taken, or what to do next, name diseases that are not seen.
_ASIDE = (
    r"(?:clinical |patient )?(?:indications?|history)|clinical (?:information|data|question)"
    r"|reason for (?:exam|examination|study)|recommendations?(?:\(s\))?|notification"
)
_DESCRIPTION = r"findings?|impressions?|conclusions?|comparisons?|technique|addendum"
_SECTION = re.compile(
    rf"(?i:\b(?P<aside>{_ASIDE}):|\b(?:{_DESCRIPTION}):)|\n[ \t]*\n"
    r"|^(?= ?[A-Z][A-Za-z ()/,-]{1,40}:)",  # Other headers are kept: "Heart: enlarged".
    re.MULTILINE,
)
_STOP = re.compile(r"[.;!?](?!\d)|\n[ \t]*[-*\u2022] ")
_ABBREVIATION = re.compile(r"\b(vs|approx|dr|e\.?g|i\.?e) ?\.")
_WORD = re.compile(r"[a-z]+")


def sentences(report: str) -> list[list[str]]:
    """Lower-case words, without numbers or punctuation."""
    report = unicodedata.normalize("NFKC", report).replace("\r\n", "\n")
    text = _ABBREVIATION.sub(r"\1 ", ". ".join(_descriptive_parts(report)).lower())
    found = (_WORD.findall(sentence) for sentence in _STOP.split(text))
    return [words for words in found if words]


def _descriptive_parts(report: str) -> list[str]:
    parts = []
    start, aside = 0, False
    for header in _SECTION.finditer(report):
        body = report[start : header.start()]
        start = header.end()
        if aside and not body.strip() and header[0].isspace():
            continue  # A blank line straight after a header does not end its section.
        if not aside:
            parts.append(body)
        aside = header["aside"] is not None
    # Nothing marks the end of a last aside, so only its first sentence is taken to belong to it.
    return [*parts, report[start:].partition(".")[2] if aside else report[start:]]
