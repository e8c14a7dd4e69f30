"""The knowledge graph (Section 3.2): frequent finding phrases, and how often they co-occur."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import combinations, takewhile
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.kgae.config import MAX_NODES
from medcycle.model.labels.phrases import PLACEHOLDERS, Term, builtin_phrases
from medcycle.model.labels.schema import NEGATIVE, POSITIVE, UNCERTAIN
from medcycle.model.labels.scope import read_mentions
from medcycle.model.labels.sentences import sentences
from medcycle.model.labels.sizes import read_sizes
from medcycle.tabular import read_text

FORMAT = 1
NO_PHRASES = "The reports state no finding that the labeller knows, so KGAE has no graph."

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


@dataclass(frozen=True)
class Node:
    phrase: str
    abnormal: bool
    reports: int  # that state it


@dataclass(frozen=True)
class Graph:
    """The most frequent finding phrases, and the number of reports that state each pair of them."""

    nodes: tuple[Node, ...]  # the most frequent first
    together: NDArray[np.int64]  # [nodes, nodes]: reports that state both; 0 on the diagonal

    @classmethod
    def from_reports(cls, reports: Iterable[str], size: int) -> "Graph":
        """Builds the graph of the reports' `size` most frequent phrases, or of all if fewer."""
        stated = [finding_phrases(report) for report in reports]
        counts = Counter(phrase for phrases in stated for phrase in phrases)
        if not counts:
            raise InputError(NO_PHRASES)
        kept = sorted(counts, key=lambda phrase: (-counts[phrase], phrase))[:size]
        index = {phrase: i for i, phrase in enumerate(kept)}
        together = np.zeros((len(kept), len(kept)), dtype=np.int64)
        for phrases in stated:
            rows = [index[phrase] for phrase in phrases if phrase in index]
            together[np.ix_(rows, rows)] += 1
        np.fill_diagonal(together, 0)
        return cls(tuple(Node(*phrase, counts[phrase]) for phrase in kept), together)

    def first(self, size: int | None) -> "Graph":
        """Returns the graph of only the `size` most frequent nodes."""
        return Graph(self.nodes[:size], self.together[:size, :size])

    def edges(self, normalise: Literal["row", "symmetric"]) -> NDArray[np.float64]:
        """Returns the edge weights e_ij of Eq. 2. A node that occurs with no other has no edge."""
        sums = self.together.sum(axis=1, keepdims=True).clip(min=1).astype(float)
        return self.together / (sums if normalise == "row" else np.sqrt(sums * sums.T))

    def to_json(self) -> str:
        """Writes the graph as JSON: each node, with the reports it shares with each later node."""
        nodes: list[dict] = [asdict(node) | {"with": {}} for node in self.nodes]
        for i, j in combinations(range(len(nodes)), 2):
            if self.together[i, j]:
                nodes[i]["with"][self.nodes[j].phrase] = int(self.together[i, j])
        return json.dumps({"format": FORMAT, "nodes": nodes}, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str, source: object) -> "Graph":
        """Parses what `to_json` wrote. Raises InputError, naming `source`, if it is invalid."""
        try:
            stored = json.loads(text)
            if stored["format"] > FORMAT:
                raise InputError(f"{source} was written by a newer medcycle. Upgrade to open it.")
            return cls._from_entries(stored["nodes"])
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{source} is not a graph as `medcycle graph export` writes it: {cause}."
            ) from error

    @classmethod
    def read(cls, path: Path) -> "Graph":
        """Reads a graph from a file of `medcycle graph export`."""
        return cls.from_json(read_text(path.expanduser()), path)

    @classmethod
    def _from_entries(cls, entries: list[dict]) -> "Graph":
        """Builds a graph from the nodes of its JSON. Raises ValueError if they are inconsistent."""
        if not 1 <= len(entries) <= MAX_NODES:
            raise ValueError(f"it has {len(entries):,} nodes, not 1 to {MAX_NODES:,}")
        nodes = tuple(
            Node(e["phrase"].strip(), e["abnormal"], _count(e["reports"])) for e in entries
        )
        index = {node.phrase: i for i, node in enumerate(nodes)}
        together = np.zeros((len(nodes), len(nodes)), dtype=np.int64)
        for i, (node, entry) in enumerate(zip(nodes, entries, strict=True)):
            if not node.phrase or index[node.phrase] != i:
                raise ValueError(f"the phrase '{node.phrase}' is empty or repeated")
            if not isinstance(node.abnormal, bool):
                raise ValueError(f"'abnormal' of '{node.phrase}' is neither true nor false")
            for other, count in entry["with"].items():
                j = index[other.strip()]
                if j == i or together[i, j] not in (0, count):
                    raise ValueError(f"'{node.phrase}' with '{other}' is a loop, or has two counts")
                together[i, j] = together[j, i] = _count(count)
        return cls(nodes, together)


def _count(value: object) -> int:
    """Returns the value if it is a whole number of at least 0, and raises ValueError if not."""
    if type(value) is not int or value < 0:
        raise ValueError(f"{value!r} is not a count")
    return value


class Phrase(NamedTuple):
    text: str
    abnormal: bool


def finding_phrases(report: str) -> set[Phrase]:
    """Returns the abnormal and normal findings that a report states, as short phrases.

    The paper gives examples ("bibasilar consolidation", "lungs are clear") and no procedure. Here
    the built-in labeller finds each finding and whether it is denied, and the words before it
    qualify it.
    """
    return {phrase for words in sentences(report) for phrase in _in_sentence(tuple(words))}


@lru_cache(maxsize=2**16)  # reports repeat their sentences
def _in_sentence(words: tuple[str, ...]) -> tuple[Phrase, ...]:
    terms, length = builtin_phrases().find(list(words))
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
