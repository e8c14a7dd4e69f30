"""Cuts a report into the sentences that describe the image, each a list of words.

Punctuation is dropped, because R2Gen's cleaning drops it too: rules that never see it give a raw
report and its cleaned form the same labels. Only shorthand, such as "?effusion", and the colon of
a template's field are first spelt out.
"""

import re
from functools import lru_cache

from medcycle.model.labels.fields import COLON, QUALIFIED, with_plain_answers
from medcycle.model.labels.language import is_english, is_missing
from medcycle.model.labels.lines import one_line
from medcycle.model.labels.markup import QUALIFIER, VERB, plain_text
from medcycle.model.labels.sections import DESCRIPTIVE, sections
from medcycle.model.labels.words import word_set

NORMAL_RATIO = 0.5  # the largest cardiothoracic ratio of a normal heart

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
    return [part for words in found if words for part in with_plain_answers(words)]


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
