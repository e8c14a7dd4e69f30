"""Finds the phrases of phrases.yaml in a sentence, longest first.

A finding of the lungs gets another name if it lies in another organ: "collapse of a vertebra".
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import yaml

PHRASES = Path(__file__).with_name("phrases.yaml")
PLACEHOLDERS = {"xxxx", "unk"}  # they stand for a word that was taken out
LONGEST_JOINED_WORD = 40
SHORTEST_JOINED_PART = 4
OTHER = "other abnormality"
REACH = 7  # words between a finding and the organ after it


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
                    name = _reclassified(words, start, longest) or name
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


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words are written as `_stem` gives them, without a final "s".
_SPINE = word_set("vertebra vertebrae vertebral spine spinal wedge endplate body osteoporotic")
_BONE = _SPINE | word_set(
    "bone bony osseou skeletal rib humeru humeral clavicle scapula sternum lytic sclerotic"
)
_SOFT = word_set(
    "subcutaneou breast neck thyroid axilla axillary skin abdomen abdominal liver hepatic renal"
    " adrenal quadrant arm leg limb extremity ankle laryngeal"
)
_JOINT = word_set("joint shoulder glenohumeral pericardial pericardium")
_METAL = word_set("wire lead catheter tube line screw rod plate hardware stent cerclage")
# For the last word of a finding, the words that place it outside the lungs.
_OTHER_ORGANS = {
    **dict.fromkeys(
        word_set("collapse collapsed"), _SPINE | word_set("t trachea tracheal humeral")
    ),  # t as in T7
    **dict.fromkeys(
        word_set("mass masse nodule tumor tumour neoplasm carcinoma cancer malignancy met"),
        _BONE | _SOFT,
    ),
    **dict.fromkeys(word_set("metastasi metastase metastatic disease"), _BONE | _SOFT),
    **dict.fromkeys(word_set("edema oedema"), _SOFT | {"tissue", "wall"}),
    **dict.fromkeys(word_set("density opacity"), _BONE | {"metallic", "mineral", "calcific"}),
    "effusion": _JOINT,
    **dict.fromkeys(word_set("fracture fractured"), _METAL),
}
_INSIDE = word_set("of in within involving affecting")
_VERBS = word_set("is are has have been appear remain again now")
# These show that the finding is in the chest after all, or that a new statement has begun.
_ENDS = word_set(
    "lung lobe pulmonary zone base apex pleural and or with no is are over overlying behind near"
    " adjacent projecting projected at between above below beneath region rib clavicle"
)


def _reclassified(words: tuple[str, ...], start: int, end: int) -> str | None:
    """Returns another name for the finding at words[start:end] if it lies in another organ.

    "Collapse of a vertebra" becomes "other abnormality", and a fractured wire "unlabelled".
    Returns None if the finding keeps its name.
    """
    three_before = words[max(start - 3, 0) : start]
    if words[start] == "thickening" and "pleural" in three_before:
        return "Pleural Other"  # "pleural effusion or thickening"
    organs = _OTHER_ORGANS.get(words[end - 1])
    if organs is None or not _ENDS.isdisjoint(words[start:end]):
        return None
    before = [word for word in three_before if word not in _VERBS][-1:]
    after = words[end : end + 1]
    if after and after[0] in _INSIDE:
        after = words[end + 1 : end + 1 + REACH]
    elif words[end - 1].endswith("ed"):  # "fractured sternal wire"
        after = words[end : end + 3]
    else:
        after = ()
    if organs is _METAL and before and before[0] in ("no", "without", "of"):
        earlier = words[max(start - REACH, 0) : start]
        if "intact" in earlier:  # "the wires are intact, without fracture"
            before = list(earlier)
    first_after = next((word for word in after if word in organs or word in _ENDS), "")
    if organs.isdisjoint([*before, first_after]):
        return None
    return "unlabelled" if organs is _METAL else OTHER
