"""lexicon.yaml, which explains each field."""

import re
from functools import cache
from pathlib import Path

import yaml
from pydantic import BaseModel


class Topic(BaseModel):
    organs: set[str] = set()
    denied: set[str] = set()
    findings: list[str]
    signs: set[str] = set()
    say: str = ""


class Lexicon(BaseModel):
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

    def topics_of(self, said: list[str]) -> list[str]:
        return [name for name, one in self.topics.items() if (one.organs | one.denied) & {*said}]


@cache
def lexicon() -> Lexicon:
    text = Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8")
    return Lexicon.model_validate(yaml.safe_load(text))


def words(text: str) -> list[str]:
    """In the singular, as the lexicon lists them."""
    return [re.sub(r"(?<=\w\w[^siu])s$", "", re.sub("ies$", "y", w)) for w in _tokens(text)]


def content(text: str) -> frozenset[str]:
    """Two sentences or templates with the same content say the same thing."""
    return frozenset(_tokens(text)) - lexicon().fillers - lexicon().verbs


def _tokens(text: str) -> list[str]:
    return re.findall(r"\w+|[^\s\w,-]", re.sub(r"\{\w+\}", " ", text))
