"""Finds the phrases of phrases.yaml in a sentence, longest first."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import yaml

from medcycle.model.labels.anatomy import reclassified

PHRASES = Path(__file__).with_name("phrases.yaml")
PLACEHOLDERS = {"xxxx", "unk"}  # they stand for a word that was taken out
LONGEST_JOINED_WORD = 40
SHORTEST_JOINED_PART = 4


class Term(NamedTuple):
    """A phrase found at words[start:end]. `kind` and `name` are the keys above it in the YAML."""

    kind: str
    name: str
    start: int
    end: int
    words: tuple[str, ...] = ()
    gap: tuple[str, ...] = ()  # the words between the term before and this one


class Phrases:
    """The phrases of phrases.yaml, indexed so that one pass over a sentence finds them all."""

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
        """Returns the phrases found in a sentence, in order, and the sentence's length in words.

        Positions and length count a joined word, such as "atelectasisscarring", as two.
        """
        words = tuple(chain.from_iterable(map(self._parts, sentence)))
        terms: list[Term] = []
        start = 0
        while start < len(words):
            end = start + 1
            longest = 0  # where the longest phrase that starts here ends
            while end <= len(words) and words[start:end] in self._prefixes:
                if words[start:end] in self._roles:
                    longest = end
                end += 1
            if longest:
                phrase = words[start:longest]
                gap = words[terms[-1].end if terms else 0 : start]
                kind, name = self._roles[phrase]
                if kind == "finding":
                    name = reclassified(words, start, longest) or name
                terms.append(Term(kind, name, start, longest, phrase, gap))
            start = longest or start + 1
        return terms, len(words)

    def knows(self, word: str) -> bool:
        """Returns whether the word occurs in any phrase."""
        return self._known.issuperset(self._parts(word))

    def _split(self, word: str) -> tuple[str, ...]:
        """Returns the word's stem, or two stems if it is two known words run together.

        R2Gen's cleaning joins "atelectasis/scarring" into one word, and this undoes it.
        """
        stem = _stem(word)
        if stem not in self._known and len(word) <= LONGEST_JOINED_WORD:
            for cut in range(SHORTEST_JOINED_PART, len(word) - SHORTEST_JOINED_PART + 1):
                pair = _stem(word[:cut]), _stem(word[cut:])
                if self._known.issuperset(pair) and not self._heads.isdisjoint(pair):
                    return pair
        return (stem,)


@cache
def builtin_phrases() -> Phrases:
    """Returns the indexed phrase list, which is loaded once for each process."""
    return Phrases()


def _stem(word: str) -> str:
    """Removes a regular plural ending from a word.

    The result need not be a real word, because the listed phrases are stemmed in the same way.
    """
    if len(word) <= 3 or word[-1] != "s" or word[-2] == "s":
        return word
    return word[:-3] + "y" if word.endswith("ies") else word[:-1]


def _expand(pattern: str) -> Iterator[tuple[str, ...]]:
    """Yields each phrase that a pattern such as "(no|without) (interval|) change" stands for."""
    for choice in product(*(part.split("|") for part in re.split(r"[()]", pattern))):
        yield tuple(_stem(word) for word in "".join(choice).split())
