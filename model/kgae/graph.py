"""The knowledge graph (Section 3.2): frequent finding phrases, and how often they co-occur."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.kgae.config import MAX_NODES
from medcycle.model.kgae.phrases import finding_phrases
from medcycle.tabular import read_text

FORMAT = 1
NO_PHRASES = "The reports state no finding that the labeller knows, so KGAE has no graph."


@dataclass(frozen=True)
class Node:
    """A phrase of the graph, with the number of reports that state it."""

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
