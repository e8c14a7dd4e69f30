"""Loads lexicon.yaml, the words that the editor understands. That file explains each field."""

import re
from functools import cache
from pathlib import Path

import yaml
from pydantic import BaseModel


class Topic(BaseModel):
    """Something that a normal sentence may speak of, such as the heart."""

    organs: set[str] = set()
    denied: set[str] = set()
    findings: list[str]
    signs: set[str] = set()
    say: str = ""


class Lexicon(BaseModel):
    """The contents of lexicon.yaml."""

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
    """Reads lexicon.yaml, once."""
    text = Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8")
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
    """Splits a text into words and punctuation marks, without any slots."""
    return re.findall(r"\w+|[^\s\w,-]", re.sub(r"\{\w+\}", " ", text))
