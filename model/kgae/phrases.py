"""The abnormal and normal findings that a report states, as short phrases.

The paper gives examples ("bibasilar consolidation", "lungs are clear") and no procedure. Here the
built-in labeller finds each finding and whether it is denied, and the words before it qualify it.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import takewhile
from typing import NamedTuple

from medcycle.model.labels.phrases import PLACEHOLDERS, Phrases, Term
from medcycle.model.labels.schema import NEGATIVE, POSITIVE, UNCERTAIN
from medcycle.model.labels.scope import read_mentions
from medcycle.model.labels.sentences import sentences
from medcycle.model.labels.sizes import read_sizes

QUALIFIERS = 2  # words kept before a finding, or of the subject that is called normal
PREFIXES = {POSITIVE: "", UNCERTAIN: "possible ", NEGATIVE: "no "}
ENLARGED = {
    "Cardiomegaly": "enlarged heart size",
    "Enlarged Cardiomediastinum": "widened mediastinum",
}
ADJECTIVE = ("ed", "ic", "ive", "ous")
PLURALS = {"thoraces": "thorax", "ies": "y", "sses": "ss", "tases": "tasis", "s": ""}
NORMAL = {"normal", "clear", "unremarkable", "intact", "midline"}
# Between a subject and its normality, as in "the lungs are otherwise clear".
LINKS = {
    "is", "are", "appear", "appears", "remain", "remains", "within", "limits", "of", "in",
    "otherwise", "grossly", "again", "also", "stable", "well", "normally", "and",
    "expanded", "inflated", "aerated", "upper", "top", "limit", "at", "the",
}  # fmt: skip
# Words that never qualify a finding or a subject.
EMPTY = {
    "a", "an", "any", "evidence", "definite", "visible", "visualized", "seen", "noted", "sided",
    "show", "shows", "contains", "demonstrate", "demonstrates", "limits", "appear", "appears",
    *NORMAL, *PLACEHOLDERS,
}  # fmt: skip

_phrases = cache(Phrases)


class Phrase(NamedTuple):
    """A finding in a few words, and whether it is abnormal."""

    text: str
    abnormal: bool


def finding_phrases(report: str) -> set[Phrase]:
    """Returns the abnormal and normal findings that a report states, as short phrases."""
    return {phrase for words in sentences(report) for phrase in _in_sentence(tuple(words))}


@lru_cache(maxsize=2**16)  # reports repeat their sentences
def _in_sentence(words: tuple[str, ...]) -> tuple[Phrase, ...]:
    """Finds the phrases in one sentence's words."""
    terms, length = _phrases().find(list(words))
    if length != len(words):  # the labeller split a joined word, so its positions are not ours
        return ()
    content: list[str | None] = [None if word in EMPTY else word for word in words]
    for term in terms:
        if not _qualifies(term, words[term.end - 1]):
            content[term.start : term.end] = [None] * (term.end - term.start)

    starts = {term.end: term.start for term in terms if term.kind == "finding"}
    found = list(_normalities(words, content))
    for mention in read_mentions(read_sizes(terms, length)[0], length):
        end = mention.end
        start = starts.get(end)
        if mention.value not in PREFIXES or (start is not None and words[start] == "tip"):
            continue
        if start is None:
            text = ENLARGED[mention.name]
        else:
            if words[end - 1].endswith(ADJECTIVE):
                if end in starts.values():  # "calcified granuloma" is one phrase, the second's
                    continue
                if any(content[end : end + 1]):  # its noun follows: "degenerative changes"
                    end += 1
            noun = _singular(words[end - 1])
            text = " ".join([*_before(content, start), *words[start : end - 1], noun])
        found.append(Phrase(PREFIXES[mention.value] + text, mention.value != NEGATIVE))
    return tuple(found)


def _qualifies(term: Term, last_word: str) -> bool:
    """Tells whether a term may be part of the phrase after it. Nouns and grammar may not."""
    if term.kind == "finding":
        return last_word.endswith(ADJECTIVE)
    return term.name in ("present", "aspect") if term.kind == "cue" else term.name != "stable"


def _is_plural(word: str) -> bool:
    return word.endswith("s") and not word.endswith(("ss", "us", "is"))


def _singular(word: str) -> str:
    if not _is_plural(word):
        return word
    ending = next(ending for ending in PLURALS if word.endswith(ending))
    return word.removesuffix(ending) + PLURALS[ending]


def _normalities(words: Sequence[str], content: Sequence[str | None]) -> Iterator[Phrase]:
    """Yields a phrase for each subject that is called normal, such as "lungs are clear"."""
    for i, word in enumerate(words):
        if word not in NORMAL:
            continue
        start = i
        while start and words[start - 1] in LINKS:
            start -= 1
        if start and words[start - 1] in ("no", "not"):
            continue
        subject = _before(content, start)
        if word == "normal" and not subject:  # "normal heart size"
            subject = _leading(content[i + 1 :])
        if subject:
            verb = "are" if _is_plural(subject[-1]) else "is"
            yield Phrase(" ".join([*subject, verb, word]), False)


def _before(content: Sequence[str | None], position: int) -> list[str]:
    """Returns the content words just before a position, at most QUALIFIERS of them."""
    return _leading(content[:position][::-1])[::-1]


def _leading(content: Sequence[str | None]) -> list[str]:
    """Returns the content words at the start, at most QUALIFIERS of them."""
    return [str(word) for word in takewhile(bool, content[:QUALIFIERS])]
