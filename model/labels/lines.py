"""Puts a report on one line, telling a break that ends a sentence from one that only wraps it."""

import re
from typing import NamedTuple

WRAPPED_AT = 75  # MIMIC-CXR's width. A line near it, or near the report's longest, is full.
FULL = 0.85
# The least width that is taken for wrapping, in punctuated prose and in text that may be a list.
NARROWEST, NARROWEST_IN_DOUBT = 40, 60

_BULLET = re.compile(
    r"(?:[-*>\u2013\u2014]+ |[\u2022\u00b7\u25aa\u25cf\u25e6\uf0b7] ?|[-*](?=[A-Z]))"
)
_NUMBER = re.compile(r"\(?(\d{1,2}|[a-h])(?:\.?\) ?|\.(?: |(?=[A-Z])))(?=\S)")
_FIRST_AFTER_HEADER = re.compile(r"(?<=: )\(?1[.)] ")
_PUNCTUATED = re.compile(r"(?:[.!?][\"')\]]?|[,:;/&]|\w-)$")
_SENTENCE_END = re.compile(r"[.!?][\"')\]]?(?: |$)")
_FIELD = re.compile(r"[A-Z][A-Za-z ()/,&-]{1,40}:(?!\d)")
# Words that cannot end a sentence, unless they answer a template's field: "Effusion: no".
_UNFINISHED = re.compile(
    r"(?<![:=?-] )(?<![\w/-])(?:a|an|the|and|or|nor|but|of|in|on|at|to|by|for|from|with|without"
    r"|within|into|than|as|since|versus|vs|no|not|is|are|was|were|be|been|has|have|may|which|that"
    r"|any|pleural|pulmonary)$",
    re.IGNORECASE,
)
_CONTINUES = re.compile(r"(?:and|or|nor|of|is|are|was|were|has|have|than|which)\b", re.IGNORECASE)
_OPENS = re.compile(
    r"No\b|(?:The|There|Nil|Heart|Lungs|Normal|Mild|Moderate|Severe|Small|Large|Stable|Left|Right"
    r"|Bilateral|Cardiomegaly)\b"
)


class _Line(NamedTuple):
    """A non-empty line of a report, without its list marker."""

    text: str
    listed: bool  # it had a bullet or a number
    apart: bool  # a blank line stood before it
    width: int


def one_line(report: str) -> str:
    """Joins a report's lines, with a full stop wherever a line break ended a sentence.

    List markers are removed and spaces become single. Wrapped prose, and text without a line break,
    lose nothing but white space.
    """
    raw = report.strip().splitlines()
    if len(raw) <= 1:
        return " ".join(report.split())
    lines = _lines(raw)
    if not lines:
        return ""
    width = min(max(line.width for line in lines), WRAPPED_AT)
    parts = [lines[0].text]
    governed = False  # the items finish a sentence: "No evidence of:"
    for before, line, closed in zip(lines, lines[1:], _closed(lines)[1:], strict=False):
        if before.text.endswith(":"):
            governed = bool(_UNFINISHED.search(before.text[-20:-1]))
        if not _PUNCTUATED.search(before.text[-2:]) and _break_ends_sentence(
            before, line, width, closed=closed
        ):
            parts[-1] += "," if governed and line.listed else "."
        governed = governed and line.listed
        parts.append(line.text)
    return " ".join(parts)


def _lines(raw: list[str]) -> list[_Line]:
    """Parses a report's lines, dropping blank lines and removing list markers."""
    lines: list[_Line] = []
    apart = False
    expected = ""  # the next number or letter of a list
    for row in raw:
        text = " ".join(row.split())
        if not text or _BULLET.fullmatch(text + " "):
            apart = True
            continue
        marker = _BULLET.match(text)
        # Wrapping can put "5." first too, as in "rib / 5. No effusion", so numbers must count up.
        number = _NUMBER.match(text)
        if number and number[1] in ("1", "a", expected):
            marker = number
            expected = str(int(number[1]) + 1) if number[1].isdigit() else chr(ord(number[1]) + 1)
        elif _FIRST_AFTER_HEADER.search(text):
            expected = "2"
        bare = text[marker.end() :] if marker else text
        lines.append(_Line(bare, marker is not None, apart, len(row.rstrip())))
        apart = False
    return lines


def _closed(lines: list[_Line]) -> list[bool]:
    """Returns for each line whether punctuation ends a sentence in it or later in its paragraph."""
    closed = []
    found = False
    for line in reversed(lines):
        found = found or bool(_SENTENCE_END.search(line.text))
        closed.append(found)
        found = found and not (line.listed or line.apart)
    return closed[::-1]


def _break_ends_sentence(before: _Line, line: _Line, width: int, *, closed: bool) -> bool:
    """Returns whether the line break after `before`, which has no punctuation, ends a sentence."""
    if line.listed:
        return True
    if _UNFINISHED.search(before.text[-20:]):
        return not closed and before.text.lower().endswith(" no") and line.text[0].isupper()
    if _FIELD.match(line.text):
        return True
    word = line.text.partition(" ")[0]
    if ((word[0].islower() or word.rstrip(".").isdigit()) and closed) or (
        _CONTINUES.match(word) and not word.istitle()
    ):
        return False
    if line.apart or _OPENS.match(word) or (word in ("NO", "THERE") and not closed):
        return True
    full = before.width + 1 + len(word) >= FULL * width
    if word[0].isupper() and word[1:].islower():  # a new sentence, or a name such as Kerley
        return not (full and closed and width >= NARROWEST_IN_DOUBT)
    return not (full and width >= (NARROWEST if closed else NARROWEST_IN_DOUBT))
