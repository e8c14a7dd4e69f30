"""Finds the phrases of phrases.yaml in a sentence, longest first."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import yaml

from medcycle.model.labels.anatomy import lying_elsewhere

PHRASES = Path(__file__).with_name("phrases.yaml")
PLACEHOLDERS = {"xxxx", "unk"}  # they stand for a word that was taken out
LONGEST_JOINED_WORD = 40
SHORTEST_JOINED_PART = 4


class Term(NamedTuple):
    """A phrase at words[start:end]. `kind` and `name` are the two keys above it in the YAML."""

    kind: str
    name: str
    start: int
    end: int
    words: tuple[str, ...] = ()
    gap: tuple[str, ...] = ()  # the words between the term before and this one


class Phrases:
    """The phrase list, indexed for one pass over a sentence."""

    def __init__(self) -> None:
        self._roles: dict[tuple[str, ...], tuple[str, str]] = {}
        for kind, groups in yaml.safe_load(PHRASES.read_text(encoding="utf-8")).items():
            for name, patterns in groups.items():
                for phrase in (phrase for pattern in patterns for phrase in _expand(pattern)):
                    if self._roles.setdefault(phrase, (kind, name)) != (kind, name):
                        raise ValueError(f"'{' '.join(phrase)}' has two roles in {PHRASES.name}")
        self._prefixes = {phrase[:n] for phrase in self._roles for n in range(1, len(phrase) + 1)}
        self._known = {word for phrase in self._roles for word in phrase}
        self._heads = {phrase[-1] for phrase, role in self._roles.items() if role[0] == "finding"}
        self._parts = lru_cache(maxsize=2**14)(self._split)

    def find(self, sentence: list[str]) -> tuple[list[Term], int]:
        """The terms in order, and the number of words that their positions count."""
        words = tuple(chain.from_iterable(map(self._parts, sentence)))
        terms: list[Term] = []
        start = 0
        while start < len(words):
            end, longest = start + 1, 0
            while end <= len(words) and words[start:end] in self._prefixes:
                if words[start:end] in self._roles:
                    longest = end
                end += 1
            if longest:
                phrase, gap = words[start:longest], words[terms[-1].end if terms else 0 : start]
                kind, name = self._roles[phrase]
                if kind == "finding":
                    name = lying_elsewhere(words, start, longest) or name
                terms.append(Term(kind, name, start, longest, phrase, gap))
            start = longest or start + 1
        return terms, len(words)

    def knows(self, word: str) -> bool:
        """Whether some phrase has this word."""
        return self._known.issuperset(self._parts(word))

    def _split(self, word: str) -> tuple[str, ...]:
        """Undoes R2Gen's cleaning, which joins "atelectasis/scarring" into one word."""
        stem = _stem(word)
        if stem not in self._known and len(word) <= LONGEST_JOINED_WORD:
            for cut in range(SHORTEST_JOINED_PART, len(word) - SHORTEST_JOINED_PART + 1):
                pair = _stem(word[:cut]), _stem(word[cut:])
                if self._known.issuperset(pair) and not self._heads.isdisjoint(pair):
                    return pair
        return (stem,)


def _stem(word: str) -> str:
    """Folds regular plurals. The result need not be a word, as phrases are folded alike."""
    if len(word) <= 3 or word[-1] != "s" or word[-2] == "s":
        return word
    return word[:-3] + "y" if word.endswith("ies") else word[:-1]


def _expand(pattern: str) -> Iterator[tuple[str, ...]]:
    """Every spelling of a pattern such as "(no|without) (interval|) change"."""
    for choice in product(*(part.split("|") for part in re.split(r"[()]", pattern))):
        yield tuple(_stem(word) for word in "".join(choice).split())
