"""Turns predicted findings into a report. The same findings always give the same words.

A *topic* is something that a report can call normal, such as the heart. A finding *spoils* the
topics that are then no longer normal. A *frame* is a sentence with slots for a finding's details,
such as "there is {grade} {side} atelectasis".
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from medcycle.model.compose.lexicon import lexicon, words

_LUNG = ("lung", "pulmonary")
_ENDINGS = {"x": "ces", "y": "ies", "ss": "sses", "": "s"}


class Statement(NamedTuple):
    """A finding to state, with its predicted details."""

    subject: str  # one of the 13 findings, or an incidental one
    details: Mapping[str, str]  # those of kind, size, side and site that are predicted


class Normal(BaseModel):
    """A sentence that says only that its topics are normal."""

    text: str
    topics: list[str]
    position: float  # from 0 at a report's start to 1 at its end


class Wording(BaseModel):
    """How one finding is stated: its frames, the topics that it spoils, and its position."""

    frames: dict[str, list[str]]  # by kind, "" for none; with slots, the most typical first
    spoils: list[str]  # the topics that are no longer normal
    position: float


class Editor(BaseModel):
    """Builds a report from normal sentences, and from a sentence for each finding."""

    normals: list[Normal]  # those of the normal report, then the stand-ins, the commonest first
    topics: list[str]  # that a report covers
    wordings: dict[str, Wording]  # by subject

    def report(self, statements: Sequence[Statement]) -> str:
        """Writes a report that states these findings, and calls the other topics normal."""
        spoilt = {topic for one in statements for topic in self.wordings[one.subject].spoils}
        placed = [(self.wordings[one.subject].position, self._sentence(one)) for one in statements]
        signs = {word for _, sentence in placed for word in words(sentence)}
        spoilt |= {name for name, topic in lexicon().topics.items() if topic.signs & signs}
        placed += [(one.position, one.text) for one in covering(self.normals, self.topics, spoilt)]
        return in_order(placed or [(0, lexicon().nothing_found)])

    def _sentence(self, statement: Statement) -> str:
        details = dict(statement.details)
        frames = self.wordings[statement.subject].frames[details.pop("kind", "")]
        return word_finding(statement.subject, frames, details)


def word_finding(subject: str, frames: Sequence[str], details: dict[str, str]) -> str:
    """Writes a sentence about a finding, in the first frame that can hold the most details."""
    if subject in lexicon().in_lung:
        details.setdefault("site", "lung" if "side" in details else "pulmonary")
    if subject in lexicon().sided and details.get("side") in ("left", "right"):
        details["side"] += "-sided"
    return fill_frame(max(frames, key=lambda frame: _fit(frame, details)), details)


def stock_sentences(finding: str, details: Mapping[str, str]) -> list[str]:
    """Lists the lexicon's own sentences for one of the 13 findings, the most detailed first."""
    frames = lexicon().findings[finding]
    choices = [frames, *([frame] for frame in frames)]
    return [word_finding(finding, choice, dict(details)) for choice in choices]


def covering(normals: Iterable[Normal], topics: Collection[str], spoilt: set[str]) -> list[Normal]:
    """Picks the first normal sentences that cover these topics, each once and no spoilt one."""
    chosen = []
    taken = set(spoilt)
    for normal in normals:
        if taken.isdisjoint(normal.topics) and any(topic in topics for topic in normal.topics):
            chosen.append(normal)
            taken.update(normal.topics)
    return chosen


def in_order(placed: Iterable[tuple[float, str]]) -> str:
    """Joins (position, sentence) pairs into a report, by position and without repeats."""
    texts = dict.fromkeys(text for _, text in sorted(placed, key=lambda one: one[0]))
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in texts)


def fill_frame(frame: str, details: Mapping[str, str]) -> str:
    """Puts a size, a side and a site into a frame's slots, and mends the grammar."""
    size, side, site = (details.get(group, "") for group in ("size", "side", "site"))
    if site in _LUNG and {*_LUNG, "airspace"} & {*words(frame)}:
        site = ""
    place = "bibasilar" if (side, site) == ("bilateral", "basilar") else f"{side} {site}"
    adverb = lexicon().adverbs.get(size, "")
    text = " ".join(frame.format(grade=size, gradely=adverb, side=place, where="").split())
    if side == "bilateral" and "{side}" in frame and "a" in text.split():
        text = _plural(text)
    return re.sub(r"\ba (?=[aeio]|up)", "an ", text)


def _plural(text: str) -> str:
    """Puts "there is a ... NOUN" or "a ... NOUN is ..." into the plural."""
    before, verb, after = re.sub(r"\ba ", "", text).partition(" is ")
    noun = after if before == "there" else before
    many = re.sub(r"(x|y|ss|)$", lambda end: _ENDINGS[end[0]], noun, count=1)
    if before == "there":
        return f"there are {many}"
    return f"{many} are {after}" if verb else many


def _fit(frame: str, details: Mapping[str, str]) -> int:
    """Counts the details that the frame has a slot for."""
    size = details.get("size")
    as_adjective = "{grade}" in frame and bool(size)
    as_adverb = "{gradely}" in frame and size in lexicon().adverbs
    places = len({"side", "site"} & {*details}) if "{side}" in frame else 0
    return places + int(as_adjective or as_adverb)
