"""Cuts a report into the sentences that describe the image, each a list of words.

Punctuation is dropped, because R2Gen's cleaning drops it too: rules that never see it give a raw
report and its cleaned form the same labels. Only shorthand, such as "?effusion", and the colon of
a template's field are first spelt out.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby, pairwise, takewhile

from medcycle.model.labels.language import is_english, is_missing
from medcycle.model.labels.lines import one_line
from medcycle.model.labels.markup import QUALIFIER, VERB, plain_text
from medcycle.model.labels.phrases import Term, builtin_phrases, word_set
from medcycle.model.labels.schema import NEGATIVE, POSITIVE
from medcycle.model.labels.scope import DEVICES, SIDES, read_mentions
from medcycle.model.labels.sections import DESCRIPTIVE, sections

NORMAL_RATIO = 0.5  # the largest cardiothoracic ratio of a normal heart
COLON = "fieldcolon"
# Ends a value's first clause, if that gives a place or a size: "Effusion: right, not loculated".
QUALIFIED = "fieldqualified"
DENIED, UNANSWERED = ["none"], ["not", "assessed"]

_ANSWER = r"(?:no|nil|none|yes|absent|present|negative|positive|neg|pos)"
_END = r"(?= ?(?:[.,;|]|$))"
_QUALIFYING_CLAUSE = rf"{QUALIFIER}(?:(?!{VERB}|{COLON})[\w /-]|\.\d){{0,60}}?(?<=[a-z])"
# Rules that spell out shorthand. For speed, each is tried only on a text with one of its `signs`.
_SHORTHAND = [
    (re.compile(pattern), signs, words)
    for signs, pattern, words in (
        ("+\u00b1", r"\+ ?/ ?-|\u00b1", " possibly "),
        ("[", rf":? ?\[({_ANSWER})\]", r": \1."),
        ("+", r"(^|[.,;] )-(?=[a-z])", r"\1. no "),  # "-PTX, +edema"
        ("+", r"(^|[.,;] )\+(?=[a-z])", r"\1. "),
        ("+", rf"(?<=[a-z]):? ?-(?:{_END}|(?= [a-z]{{1,20}}:))", " none."),
        ("[\u2610", r"(?:\[ ?\]|\u2610) ?(?=[a-z])", ". no "),
        ("[\u2611\u2612", r"(?:\[x\]|[\u2611\u2612]) ?(?=[a-z])", ". "),
        ("(", r"(^|[.,;:] )\(-\) ?(?=[a-z])", r"\1. no "),
        ("(", r"(^|[.,;:] )\(\+\) ?(?=[a-z])", r"\1. "),
        ("(", r"\(-\)", " none. "),
        ("(", r"\(\++\)", ". "),
        ("-", r"(?<![a-z])-ve\b", " negative"),
        ("+", r"\+ve\b", " positive"),
        (":=", rf"[:=] ?(?:n|0(?:\.0)?|-|false)(?!\.\d){_END}", " none"),
        (":=", rf"[:=] ?(?:\?|-1(?:\.0)?|indeterminate|uncertain|unclear){_END}", " equivocal"),
        (":=", rf"[:=] ?(?:n/a|not (?:assessed|applicable|evaluated)){_END}", " not assessed"),
        ("(", r" \([a-z ]{1,60}\)(?=:)", ""),  # what a field's name means
        (":", r": ?(?=\.(?!\d)|$)", ": not assessed"),
        ("t", r"\btoo [a-z]{3,20}(?: (?:and|or) [a-z]{3,20})? (?=to |for )", "too poor "),
        ("?", rf"\? ?(?={_ANSWER}{_END})", " "),
        ("?", r"\(\?\)", " questioned "),
        ("?", r"(?<![a-z?])\?{1,3} ?(?=[a-z#])|\?(?=[a-z])", " query "),
        ("?", r"(?<=[a-z]) ?\?", " questioned."),
        ("#", r"#(?! ?\d+\b)", " fracture "),
        ("&", "&", " and "),
        ("\u2191", "\u2191", " increased "),
        (":", r"(:[^:.,]{1,60}),(?= [a-z /]{1,30}:)", r"\1."),  # the next field of a template
        (":", rf"(: {_ANSWER}) (?=(?:(?:pleural|pulmonary) )?[a-z]{{1,20}}:)", r"\1. "),
        (",", r"\b(no|nil|none|yes|neg|pos|negative|possible|absent|resolved),(?! as )", r"\1."),
        (":", r"(?<=[a-z)]) ?:(?!\d\d\b)", f" {COLON} "),
        ("\u00f8\u2205", "[\u00f8\u2205]", " no "),
        (")", r"(?<![\w.])\(?\d\)(?= [a-z])", "."),  # a list on one line
        ("0123456789", r"(?<=\d )may\b", ""),  # the month
        (":", rf"({COLON} +{_QUALIFYING_CLAUSE})(?:,| (?=with(?:out)? ))", rf"\1 {QUALIFIED} "),
    )
]
_RATIO = re.compile(
    r"\b(ctr|cardio-?thoracic ratio)[a-z :=(]{1,25}?(\d{0,3}\.?\d{1,2})(?: ?[/:] ?(\d{2,3}\.?\d?))?"
)
_NEXT_FIELD = re.compile(
    r"( (?!and |or |of )[a-z]{2,20}) (?=[A-Z][A-Za-z/]{2,20}(?: [A-Za-z]{2,20})?:)"
)
_DENIED_LIST = re.compile(
    r"(?:^|(?<=\. ))(?:pertinent )?(?:absent|negatives?|ruled out|excluded|not (?:seen|present))"
    r"(?: findings)?:",
    re.IGNORECASE | re.MULTILINE,
)
_STOP = re.compile(r"[.;!?](?!\d)|[|\u2022]")
_ABBREVIATION = re.compile(
    r"\b(vs|approx|dr|e\.?g|i\.?e|pulm|pl|rt|lt|sm|poss|prob|susp|evid|sig|neg(?=\. for)) ?\."
)
_WORD = re.compile(r"[a-z]+")
# These are dropped. They change no label, and would split a cue: "cannot be reliably excluded".
_ADVERBS = word_set(
    "absolutely also categorically certainly clearly conclusively confidently convincingly"
    " currently definitely definitively radiographically radiologically readily really reliably"
    " safely unequivocally"
)

# What a field's name may hold besides findings. "Left effusion:" is a statement instead.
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


@lru_cache(maxsize=16)  # several steps in turn ask for the same report
def description(report: str) -> str:
    """Returns the report's sections that describe the image, joined on one line."""
    parts = sections(_DENIED_LIST.sub("No evidence of:", plain_text(report)))
    return ". ".join(one_line(text) for kind, text in parts if kind in DESCRIPTIVE)


def is_readable(report: str) -> bool:
    """Returns whether the report describes an image in English. Any other gets no label."""
    text = description(report)
    return is_english(text) and not (is_missing(text) or is_missing(report))


def sentences(report: str) -> list[list[str]]:
    """Returns the sentences that describe the image, each as a list of lower-case words.

    Numbers and punctuation are dropped, and shorthand is spelt out.
    """
    text = description(report)
    if ":" in text:
        text = _NEXT_FIELD.sub(r"\1. ", text)
    text = _ABBREVIATION.sub(lambda short: short[1].replace(".", "") + " ", text.lower())
    characters = set(text)
    for pattern, signs, words in _SHORTHAND:
        if not characters.isdisjoint(signs):
            text = pattern.sub(words, text)
    if "ctr" in text or "ratio" in text:
        text = _RATIO.sub(_ratio_in_words, text)
    found = ([w for w in _WORD.findall(part) if w not in _ADVERBS] for part in _STOP.split(text))
    return [part for words in found if words for part in _with_plain_answers(words)]


def _ratio_in_words(match: re.Match[str]) -> str:
    """Rewrites a cardiothoracic ratio (0.6, 60% or 18/30) as "enlarged" or "normal".

    If the report gives its own verdict before the number, that verdict stays.
    """
    if re.search("normal|than|under|below|above|over|exceed", match[0]):
        return match[0].replace("less than", "normal").replace("greater than", "enlarged")
    size = float(match[2])
    whole = float(match[3] or 0)
    if not whole:
        whole = 100 if size > 1 else 1
    ratio = size / whole
    return f"{match[1]} {'enlarged' if ratio > NORMAL_RATIO else 'normal'} "


def _with_plain_answers(sentence: list[str]) -> Iterator[list[str]]:
    """Yields the sentence in parts, with a plain answer put in for each indirect field value.

    A template's field that is named after a finding does not state it. It asks a question, and a
    value that denies something or calls it healthy answers no. So "Effusion: the angles are sharp"
    becomes "Effusion: none" and "the angles are sharp". A sentence without a field stays as it is.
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
