"""Reads the side and the severity that a report gives each finding, by the built-in labeller."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from medcycle.model.labels.phrases import builtin_phrases
from medcycle.model.labels.schema import FINDINGS, POSITIVE, UNCERTAIN
from medcycle.model.labels.scope import read_mentions
from medcycle.model.labels.sentences import sentences
from medcycle.model.labels.sizes import read_sizes

LEFT, RIGHT = 1, 2  # as bits, so that both together are bilateral
SIDE_WORDS = {
    **dict.fromkeys(("left", "lt", "lul", "lll", "lingula", "lingular"), LEFT),
    **dict.fromkeys(("right", "rt", "rul", "rml", "rll"), RIGHT),
    **dict.fromkeys(("bilateral", "bilaterally", "bilat", "both"), LEFT | RIGHT),
    **dict.fromkeys(("bibasilar", "bibasal", "biapical"), LEFT | RIGHT),
}
_MILD = "mild mildly minimal minimally slight slightly small tiny trace"
_SEVERE = "severe severely marked markedly large massive extensive"
GRADE_WORDS = {
    **dict.fromkeys(_MILD.split(), 1),
    **dict.fromkeys(("moderate", "moderately"), 2),
    **dict.fromkeys(_SEVERE.split(), 3),
}
OF_THE_MIDDLE = ("Cardiomegaly", "Enlarged Cardiomediastinum")  # they have no side
JOINS = {"and", "with", "but", "without", "no", "there", "which", "although", "however", "while"}


class Detail(NamedTuple):
    """What a report says of one finding. 0 means that it does not say."""

    side: int  # LEFT, RIGHT or both
    grade: int  # 1 for mild or small, to 3 for severe or large


def stated_details(report: str) -> dict[str, Detail]:
    """Returns the side and the grade of each finding that a report states or suspects.

    Left and right together are bilateral. Of several grades, the highest counts.
    """
    words_of: dict[str, list[str]] = defaultdict(list)
    for sentence in sentences(report):
        for name, words in _described(sentence):
            words_of[name] += words
    details = {}
    for name, words in words_of.items():
        side = 0
        if name in OF_THE_MIDDLE:  # "a large heart" is the finding itself, and not its grade
            words = [word for word in words if word not in ("large", "small")]
        else:
            for word in words:
                side |= SIDE_WORDS.get(word, 0)
        details[name] = Detail(side, max((GRADE_WORDS.get(word, 0) for word in words), default=0))
    return details


def _described(sentence: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yields each finding that a sentence states, with the words that describe it.

    Those are the words that lead up to it and, if it is the last of its clause, those that follow.
    """
    terms, length = builtin_phrases().find(sentence)
    sited = [term for term in terms if term.kind == "site"]
    terms, sizes = read_sizes(terms, length)
    mentions = [(one.end, one.name, one.value) for one in read_mentions(terms, length)]
    for name, value in sizes:  # such as "the heart is mildly enlarged"
        places = [term.end for term in (*sited, *terms) if term.name == name]
        mentions.append((places[0] if places else length, name, value))
    mentions.sort()
    start = 0
    for number, (end, names, value) in enumerate(mentions):
        is_last = number + 1 == len(mentions)
        following = length if is_last else mentions[number + 1][0]
        joins = [i for i in range(end, following) if sentence[i] in JOINS]
        if joins and not (is_last and _joins_two_sides(sentence, end, joins[0])):
            end = joins[0]
        elif is_last:
            end = length
        if value in (POSITIVE, UNCERTAIN):
            yield from ((x, sentence[start:end]) for x in names.split(" + ") if x in FINDINGS)
        start = end


def _joins_two_sides(sentence: list[str], start: int, join: int) -> bool:
    """Tells whether the "and" in, say, "opacity in the left and right lung" joins two sides."""
    before, after = sentence[start:join], sentence[join + 1 : join + 3]
    return sentence[join] == "and" and all(SIDE_WORDS.keys() & {*x} for x in (before, after))
