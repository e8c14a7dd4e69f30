"""Reads a template's field that is named after a finding: "Effusion: the angles are sharp".

The name only asks a question. A value that denies something, or calls it healthy, says no.
"""

from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise, takewhile

from medcycle.model.labels.phrases import Phrases, Term
from medcycle.model.labels.schema import NEGATIVE, POSITIVE
from medcycle.model.labels.scope import DEVICES, SIDES, read_mentions

COLON = "fieldcolon"
# Ends a value's first clause, if that gives a place or a size: "Effusion: right, not loculated".
QUALIFIED = "fieldqualified"
DENIED, UNANSWERED = ["none"], ["not", "assessed"]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# What a name may hold besides findings. With any other word it is a statement: "Left effusion:".
_IN_A_NAME = _words(
    "and or any other pleural pulmonary lung rib focal acute support sign signs evidence presence"
    " assessment evaluation of for medical foreign body bodies objects"
)
_HEALTHY = _words(
    "clear sharp crisp intact expanded inflated aerated maintained patent extend reach"
)
_UNKNOWN = _words("unknown assessed evaluated determined mentioned specified reported applicable")
# By the names in phrases.yaml.
_DENYING_TERMS = _words("no absent negative normal")
_STATING_TERMS = {"present", "stable", "enlarged", "borderline", "likely", "stop"}
_HEDGING_TERMS = {"maybe", "possible", "concern", "not excluded", "if any", "if", "cannot tell"}

_phrases = cache(Phrases)


def answered(sentence: list[str]) -> Iterator[list[str]]:
    """The sentence, with a roundabout value put after a plain one: "Effusion: none", "The ..."."""
    marked = [list(run) for is_colon, run in groupby(sentence, COLON.__eq__) if not is_colon]
    parts = [[word for word in part if word != QUALIFIED] for part in marked]
    if COLON not in sentence or not parts:
        yield sentence
        return
    said = list(parts[0])
    for number, (name, value) in enumerate(pairwise(parts), start=2):
        # In "Pneumothorax: Effusion: small", the first field was left empty.
        is_empty = number < len(parts) and _topics(value)
        topics = _topics(name)
        first_clause = [*takewhile(QUALIFIED.__ne__, marked[number - 1])]
        if topics and (answer := UNANSWERED if is_empty else _answer(topics, value, first_clause)):
            yield [*said, COLON, *answer]
            said = list(value)
        elif said == name and _is_place(name):
            yield said
            said = list(value)
        else:
            said += [COLON, *value]
    yield [*said, COLON] if sentence[-1] == COLON else said


def _is_place(name: list[str]) -> bool:
    """Whether a field's name, such as "Lungs", has no bearing on how its value is read."""
    terms, _ = _phrases().find(name)
    return SIDES.isdisjoint(name) and all(term.name in ("other site", "and") for term in terms)


def _topics(name: list[str]) -> set[str]:
    """The findings that a field's name asks about."""
    findings = [term for term in _phrases().find(name)[0] if term.kind == "finding"]
    covered = {place for term in findings for place in range(term.start, term.end)}
    is_bare = all(place in covered or word in _IN_A_NAME for place, word in enumerate(name))
    return {term.name for term in findings} if is_bare else set()


def _answer(topics: set[str], value: list[str], first_clause: list[str]) -> list[str] | None:
    """A plain value to stand for this one, or None if the rules of scope read it rightly."""
    terms, length = _phrases().find(value)
    mentions = read_mentions(terms, length)
    if named := [mention for mention in mentions if mention.name in topics]:
        # The value speaks for itself. "Effusion or edema: no effusion" denies nothing more.
        is_list = len(topics) > 1 and named[0].value != NEGATIVE
        return UNANSWERED if is_list else None
    if not _UNKNOWN.isdisjoint(value[:4]):
        return UNANSWERED
    if DEVICES in topics:  # "NG tube: the position is normal"
        return DENIED if value[0] == "there" and {"no", "none"} & {*value[:3]} else None
    if value[0] in SIDES and value[1:2] == ["no"]:
        return ["yes"]  # "Effusion: left, no loculation"
    stated = [mention.end for mention in mentions if mention.value == POSITIVE]
    if stated and "but" in value and SIDES.intersection(value):
        return None  # "Effusion: the right angle is sharp but the left is blunt"
    stated += _starts(terms, _STATING_TERMS | _HEDGING_TERMS)
    denied = _starts(terms, _DENYING_TERMS)
    denied += [place for place, word in enumerate(value) if word in _HEALTHY]
    stated += [place for place, word in enumerate(value) if word in ("affected", "involved")]
    denied += [place for place, pair in enumerate(pairwise(value)) if pair == ("are", "well")]
    if first_clause != value:  # a later denial is about something else
        stated.append(len(first_clause))
    return DENIED if denied and min(denied) < min(stated, default=length) else None


def _starts(terms: list[Term], names: set[str] | frozenset[str]) -> list[int]:
    return [term.start for term in terms if term.name in names]
