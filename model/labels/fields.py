"""Reads a template's field that is named after a finding: "Effusion: the angles are sharp".

The field's name does not state the finding. It asks a question, and a value that denies something
or calls it healthy answers no.
"""

from collections.abc import Iterator
from itertools import groupby, pairwise, takewhile

from medcycle.model.labels.phrases import Term, builtin_phrases
from medcycle.model.labels.schema import NEGATIVE, POSITIVE
from medcycle.model.labels.scope import DEVICES, SIDES, read_mentions
from medcycle.model.labels.words import word_set

COLON = "fieldcolon"
# Ends a value's first clause, if that gives a place or a size: "Effusion: right, not loculated".
QUALIFIED = "fieldqualified"
DENIED, UNANSWERED = ["none"], ["not", "assessed"]


# What a name may hold besides findings. With any other word it is a statement: "Left effusion:".
_IN_A_NAME = word_set(
    "and or any other pleural pulmonary lung rib focal acute support sign signs evidence presence"
    " assessment evaluation of for medical foreign body bodies objects"
)
_HEALTHY = word_set(
    "clear sharp crisp intact expanded inflated aerated maintained patent extend reach"
)
_UNKNOWN = word_set("unknown assessed evaluated determined mentioned specified reported applicable")
# These are names of groups in phrases.yaml.
_DENYING_TERMS = word_set("no absent negative normal")
_STATING_TERMS = {"present", "stable", "enlarged", "borderline", "likely", "stop"}
_HEDGING_TERMS = {"maybe", "possible", "concern", "not excluded", "if any", "if", "cannot tell"}


def with_plain_answers(sentence: list[str]) -> Iterator[list[str]]:
    """Yields the sentence in parts, with a plain answer put in for each indirect field value.

    "Effusion: the angles are sharp" becomes "Effusion: none" and "the angles are sharp". A sentence
    without a field is yielded as it is.
    """
    marked = [list(run) for is_colon, run in groupby(sentence, COLON.__eq__) if not is_colon]
    parts = [[word for word in part if word != QUALIFIED] for part in marked]
    if COLON not in sentence or not parts:
        yield sentence
        return
    current = list(parts[0])
    for number, (name, value) in enumerate(pairwise(parts), start=2):
        # In "Pneumothorax: Effusion: small", the first field was left empty.
        is_empty = number < len(parts) and _topics(value)
        topics = _topics(name)
        first_clause = list(takewhile(lambda word: word != QUALIFIED, marked[number - 1]))
        answer = None
        if topics:
            answer = UNANSWERED if is_empty else _answer(topics, value, first_clause)
        if answer:
            yield [*current, COLON, *answer]
            current = list(value)
        elif current == name and _is_place(name):
            yield current
            current = list(value)
        else:
            current += [COLON, *value]
    yield [*current, COLON] if sentence[-1] == COLON else current


def _is_place(name: list[str]) -> bool:
    """Returns whether a field's name is only a site, such as "Lungs", that changes no label."""
    terms, _ = builtin_phrases().find(name)
    return SIDES.isdisjoint(name) and all(term.name in ("other site", "and") for term in terms)


def _topics(name: list[str]) -> set[str]:
    """Returns the findings that a field's name asks about, or none if the name is a statement."""
    findings = [term for term in builtin_phrases().find(name)[0] if term.kind == "finding"]
    covered = {place for term in findings for place in range(term.start, term.end)}
    is_bare = all(place in covered or word in _IN_A_NAME for place, word in enumerate(name))
    return {term.name for term in findings} if is_bare else set()


def _answer(topics: set[str], value: list[str], first_clause: list[str]) -> list[str] | None:
    """Returns a plain answer (yes, none or not assessed) that can stand for a field's value.

    Returns None if the rules of scope already read the value correctly.
    """
    terms, length = builtin_phrases().find(value)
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
    """Returns the start positions of the terms that have one of the names."""
    return [term.start for term in terms if term.name in names]
