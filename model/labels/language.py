"""Tells a report that a labeller can read from a missing one, and from one in another language."""

import re
from functools import cache, lru_cache
from pathlib import Path

import yaml

from medcycle.model.labels.markup import plain_text
from medcycle.model.labels.phrases import PLACEHOLDERS, builtin_phrases, word_set

WORDS = Path(__file__).with_name("language.yaml")
# A text is English if the sum of its words' votes is positive. A shared word, such as "pleural", is
# found in other languages too. An unknown word may be a name or a typing error. Both count little.
ENGLISH, SHARED, UNKNOWN, FOREIGN = 4, 1, -1, -4

_WORD = re.compile(r"[^\W\d_]+")
_ONE_LETTER = re.compile(r"[a-z\u00f8]")  # a slashed o is shorthand for "no"
_ENGLISH_ENDING = re.compile(r"[a-z]{3,}(?:ed|ly|ous|ness|less|ward|ary|ity|omy|thy|phy|tic)")
_FOREIGN_ENDING = re.compile(r"[a-z]{3,}(?:[aiou]|[ao]s|ung|ungen|ique|iques|aire|aires|ione)")
# What a program writes when it fails, or a language model when it declines.
_FAILURE = re.compile(
    r"\b(?:\w*error|traceback|sorry|apologi[sz]e"
    r"|(?:cannot|unable to|not able to) (?:provide|help|assist|interpret|analy[sz]e|diagnose))\b"
)


def is_missing(text: str) -> bool:
    """Returns whether the text only stands in for a report: "", "nan", "N/A", "Report pending".

    An error message and a language model's refusal count as missing too.
    """
    words = [word for word in _words(text) if word not in PLACEHOLDERS]
    if _FAILURE.search(" ".join(words)) and not _describes(words):
        return True
    markers = _lists()["missing"]
    if not all(word in markers or word in _lists()["beside missing"] for word in words):
        return False
    if "no finding" in " ".join(words):
        return False
    return not words or not markers.isdisjoint(words)


def is_english(text: str) -> bool:
    """Returns whether a text's words are mostly English. A text without words counts as English."""
    votes = [_vote(word) for word in _words(text)]
    return sum(votes) > 0 or not any(votes)


def _describes(words: list[str]) -> bool:
    """Returns whether the words name a finding or a part of the chest, or call something normal."""
    return any(term.kind != "cue" for term in builtin_phrases().find(words)[0])


def _words(text: str) -> list[str]:
    """Returns the text's words in lower case, without markup, digits or punctuation."""
    return _WORD.findall(plain_text(text).lower().replace("can't", "cannot"))


@lru_cache(maxsize=2**16)
def _vote(word: str) -> int:
    """Returns how strongly a word suggests English (positive) or another language (negative)."""
    if word in PLACEHOLDERS or _ONE_LETTER.fullmatch(word):
        return 0
    if word in _lists()["foreign"] or not word.isascii():
        return FOREIGN
    if word in _lists()["english"] or _ENGLISH_ENDING.fullmatch(word):
        return ENGLISH
    forms = {word, word.removesuffix("s")}
    known = any(forms & listed for kind, listed in _lists().items() if kind != "foreign")
    if known or builtin_phrases().knows(word) or word.endswith("ing"):  # Dutch has "ing" too
        return SHARED
    return FOREIGN if _FOREIGN_ENDING.fullmatch(word) else UNKNOWN


@cache
def _lists() -> dict[str, frozenset[str]]:
    """Reads the lists of words in language.yaml, by their names."""
    return {k: word_set(v) for k, v in yaml.safe_load(WORDS.read_text("utf-8")).items()}
