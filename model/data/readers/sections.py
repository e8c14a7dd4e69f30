"""Finds the findings, the impression and the last paragraph of a MIMIC-CXR report, by the rules
that its makers document for their own parser."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

HEADER = re.compile(r"\n *([A-Z][A-Z ()/,-]*):(?=\s)")
BLANK_LINE = re.compile(r"\n[ \t]*\n")
RULE = re.compile(r"\n *_{20,}")  # it sets an addendum off from the report
# The title of a view, such as "PA AND LATERAL CHEST:", heads the findings.
VIEW_TITLE = re.compile(
    r"\b(chest|portable|views?|ribs|(pa|ap|frontal) and lat(eral)?|lateral and (pa|ap)|"
    r"frontal (semi-)?upright)\b"
)
NOT_A_VIEW = re.compile(r"history|comparison|addendum|indication|reason|technique|exam")


class Sections(NamedTuple):
    findings: str
    impression: str
    last_paragraph: str  # only where there is neither of those


def sections(report: str) -> Sections:
    """An empty section is passed over, and of two with one meaning the later is taken."""
    preamble, *parts = HEADER.split("\n" + report.replace("\r\n", "\n") + "\n")
    found = {"findings": "", "impression": ""}
    for header, body in zip(parts[::2], parts[1::2], strict=True):
        if meaning := _meaning(header):
            found[meaning] = _text(body) or found[meaning]
    last = ""
    if not any(found.values()):
        body = parts[-1] if parts else preamble.lstrip()
        last = _text("".join(BLANK_LINE.split(body, 1)[1:]))
    return Sections(found["findings"], found["impression"], last)


def _text(body: str) -> str:
    return " ".join(RULE.split(body, 1)[0].split())


@lru_cache(maxsize=10_000)
def _meaning(header: str) -> str | None:
    name = " ".join(header.lower().split())
    if "impression" in name or name in ("conclusion", "conclusions"):
        # A resident's "provisional findings impression" is superseded by the final report.
        return None if "provisional" in name else "impression"
    if "finding" in name:
        return "findings"
    if misspelt := get_close_matches(name, ["findings", "impression"], n=1, cutoff=0.8):
        return misspelt[0]
    return "findings" if VIEW_TITLE.search(name) and not NOT_A_VIEW.search(name) else None
