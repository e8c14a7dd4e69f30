"""Turns predicted findings into a report. The same findings always give the same words.

A *topic* is something that a report can call normal, such as the heart. A finding *spoils* the
topics that are then no longer normal. A *frame* is a sentence with slots for a finding's details,
such as "there is {grade} {side} atelectasis". lexicon.yaml lists the words that the editor knows.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from numpy.typing import NDArray
from pydantic import BaseModel

from medcycle.model.labels.schema import FINDINGS

_LUNG = ("lung", "pulmonary")
_ENDINGS = {"x": "ces", "y": "ies", "ss": "sses", "": "s"}


class Question(NamedTuple):
    """Asks whether a subject is present or, given a group and a value, has that detail."""

    subject: str
    group: str = ""  # kind, size, side or site
    value: str = ""

    @property
    def is_finding(self) -> bool:
        """Whether it asks for the presence of one of the 13 findings."""
        return self.subject in FINDINGS and not self.group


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


class Composer(BaseModel):
    """Turns the classifier's probabilities into reports, by its thresholds and its editor."""

    questions: list[Question]
    thresholds: list[float]  # the probability above which each question is answered with yes
    gate: float  # none of the 13 findings is stated unless their probabilities add up to more
    editor: Editor

    def reports(self, probabilities: NDArray) -> list[str]:
        """Writes a report for each row of probabilities [images, questions]."""
        return [self.editor.report(self.statements(row)) for row in probabilities.tolist()]

    def statements(self, probabilities: Sequence[float]) -> list[Statement]:
        """Chooses the findings to state for one image, each with its details."""
        answers = list(zip(probabilities, self.thresholds, self.questions, strict=True))
        total = np.nansum([p for p, _, question in answers if question.is_finding])
        affirmed = [
            (p, question)
            for p, threshold, question in answers
            if p > threshold and (total > self.gate or not question.is_finding)
        ]
        # Of two values of one group, the likelier comes later and so replaces the other.
        details = [question for _, question in sorted(affirmed) if question.group]
        return [
            Statement(subject, {one.group: one.value for one in details if one.subject == subject})
            for _, (subject, group, _) in affirmed
            if not group
        ]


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
    """Counts how many of a finding's details (side, site, size) a sentence template can state."""
    size = details.get("size")
    as_adjective = "{grade}" in frame and bool(size)
    as_adverb = "{gradely}" in frame and size in lexicon().adverbs
    places = len({"side", "site"} & {*details}) if "{side}" in frame else 0
    return places + int(as_adjective or as_adverb)


class Topic(BaseModel):
    """Something that a normal sentence may speak of, such as the heart."""

    organs: set[str] = set()
    denied: set[str] = set()
    findings: list[str]
    signs: set[str] = set()
    say: str = ""


class Lexicon(BaseModel):
    """The contents of lexicon.yaml, which explains each field."""

    topics: dict[str, Topic]
    places: dict[str, str]
    harmless: set[str]
    nothing_found: str
    verbs: set[str]
    fillers: set[str]
    verdicts: set[str]
    negations: set[str]
    neutral: set[str]
    after_negation: set[str]
    details: dict[str, dict[str, str]]
    adverbs: dict[str, str]
    cut: set[str]
    in_lung: set[str]
    sided: set[str]
    findings: dict[str, list[str]]

    def topics_of(self, sentence: list[str]) -> list[str]:
        """Returns the names of the topics that a sentence's words mention."""
        return [name for name, t in self.topics.items() if (t.organs | t.denied) & {*sentence}]


@cache
def lexicon() -> Lexicon:
    text = Path(__file__).with_name("lexicon.yaml").read_text(encoding="utf-8")
    return Lexicon.model_validate(yaml.safe_load(text))


def words(text: str) -> list[str]:
    """Splits a text into words, each in the singular as the lexicon lists it."""
    return [re.sub(r"(?<=\w\w[^siu])s$", "", re.sub("ies$", "y", w)) for w in _tokens(text)]


def content(text: str) -> frozenset[str]:
    """Returns a text's words without fillers and verbs.

    Two sentences or frames with the same content say the same thing.
    """
    return frozenset(_tokens(text)) - lexicon().fillers - lexicon().verbs


def _tokens(text: str) -> list[str]:
    """Splits a text into words and punctuation marks, and drops placeholders such as {side}."""
    return re.findall(r"\w+|[^\s\w,-]", re.sub(r"\{\w+\}", " ", text))
