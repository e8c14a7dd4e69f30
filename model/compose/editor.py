"""Turns predicted findings into a report. The same findings always give the same words."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from medcycle.model.compose.lexicon import lexicon, words

_LUNG = ("lung", "pulmonary")
_ENDINGS = {"x": "ces", "y": "ies", "ss": "sses", "": "s"}


class Statement(NamedTuple):
    subject: str  # one of the 13 findings, or an incidental one
    details: Mapping[str, str]  # those of kind, size, side and site that are predicted


class Normal(BaseModel):
    """A sentence that says only that its topics are normal."""

    text: str
    topics: list[str]
    position: float  # from 0 at a report's start to 1 at its end


class Wording(BaseModel):
    frames: dict[str, list[str]]  # by kind, "" for none; with slots, the most typical first
    spoils: list[str]  # the topics that are no longer normal
    position: float


class Editor(BaseModel):
    normals: list[Normal]  # those of the normal report, then the stand-ins, the commonest first
    topics: list[str]  # that a report covers
    wordings: dict[str, Wording]  # by subject

    def report(self, statements: Sequence[Statement]) -> str:
        spoilt = {topic for one in statements for topic in self.wordings[one.subject].spoils}
        said = [(self.wordings[one.subject].position, self._sentence(one)) for one in statements]
        signs = {word for _, sentence in said for word in words(sentence)}
        spoilt |= {name for name, topic in lexicon().topics.items() if topic.signs & signs}
        said += [(one.position, one.text) for one in covering(self.normals, self.topics, spoilt)]
        return in_order(said or [(0, lexicon().nothing_found)])

    def _sentence(self, statement: Statement) -> str:
        details = dict(statement.details)
        frames = self.wordings[statement.subject].frames[details.pop("kind", "")]
        return stated(statement.subject, frames, details)


def stated(subject: str, frames: Sequence[str], details: dict[str, str]) -> str:
    """In the first of the frames that can say the most of the details."""
    if subject in lexicon().in_lung:
        details.setdefault("site", "lung" if "side" in details else "pulmonary")
    if subject in lexicon().sided and details.get("side") in ("left", "right"):
        details["side"] += "-sided"
    return filled(max(frames, key=lambda frame: _fit(frame, details)), details)


def stock_sentences(finding: str, details: Mapping[str, str]) -> list[str]:
    """The ways to state one of the 13 that need no training report, the fullest first."""
    frames = lexicon().findings[finding]
    choices = [frames, *([frame] for frame in frames)]
    return [stated(finding, choice, dict(details)) for choice in choices]


def covering(normals: Iterable[Normal], topics: Collection[str], spoilt: set[str]) -> list[Normal]:
    """The first sentences that cover these topics, none twice and none that is spoilt."""
    chosen, taken = [], set(spoilt)
    for normal in normals:
        if taken.isdisjoint(normal.topics) and any(topic in topics for topic in normal.topics):
            chosen.append(normal)
            taken.update(normal.topics)
    return chosen


def in_order(said: Iterable[tuple[float, str]]) -> str:
    texts = dict.fromkeys(text for _, text in sorted(said, key=lambda one: one[0]))
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in texts)


def filled(frame: str, details: Mapping[str, str]) -> str:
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
    """Of "there is a ... NOUN" or "a ... NOUN is ..."."""
    before, verb, after = re.sub(r"\ba ", "", text).partition(" is ")
    noun = after if before == "there" else before
    many = re.sub(r"(x|y|ss|)$", lambda end: _ENDINGS[end[0]], noun, count=1)
    return f"there are {many}" if before == "there" else f"{many}{verb and ' are '}{after}"


def _fit(frame: str, details: Mapping[str, str]) -> int:
    """How many of the details the frame can say."""
    size = details.get("size")
    sized = ("{grade}" in frame and bool(size)) or (
        "{gradely}" in frame and size in lexicon().adverbs
    )
    return sized + ("{side}" in frame) * len({"side", "site"} & {*details})
