"""KGAE's graph and training streams."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from medcycle.errors import InputError, unknown_name
from medcycle.model.data.arrays import Derived, Needs, PaddedTokens, Prepared
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.streams import Stream
from medcycle.model.files import code_digest, digest
from medcycle.model.interface.method import report_columns
from medcycle.model.kgae.config import GraphSettings, KgaeConfig
from medcycle.model.kgae.graph import NO_PHRASES, Graph
from medcycle.model.kgae.phrases import finding_phrases
from medcycle.model.labels import load_labeller
from medcycle.model.networks.tokens import RESERVED
from medcycle.model.progress import tracked
from medcycle.model.training.shared_labels import (
    check_schemas,
    positive_weights,
    shared_label_needs,
    shared_labels,
)

if TYPE_CHECKING:
    from medcycle.model.kgae.network import KGAE

LONGEST_PHRASE = 16  # tokens


def check(selection: Selection, config: KgaeConfig) -> None:
    """Raises InputError if KGAE cannot get its labels, its graph or its reports to adapt on."""
    check_schemas(selection, config.labels)
    if config.graph.file:
        Graph.read(Path(config.graph.file))
    elif not any(map(finding_phrases, _graph_reports(selection, config.graph))):
        raise InputError(f"{NO_PHRASES} Give a graph of your own in graph.file.")
    sources = [source.name for source in selection.reports]
    if config.stages.adapt_epochs and selection.validated_on not in sources:
        raise InputError(
            f"stages.adapt_epochs needs the training reports of {selection.validated_on}, the "
            "data set validated on. Set data.reports=all, or stages.adapt_epochs=0."
        )


def needs(selection: Selection, config: KgaeConfig) -> Needs:
    """Asks for the shared labels and, unless a file gives one, a graph that all trials share."""
    labels = shared_label_needs(selection, config.labels)
    if config.graph.file:
        return labels
    reports = _graph_reports(selection, config.graph)
    size = config.graph.nodes
    code = code_digest(Graph.__module__, finding_phrases.__module__)
    key = digest([reports, size, code, load_labeller().signature])

    def build() -> str:
        graph = Graph.from_reports(tracked(reports, len(reports), "Building the graph"), size)
        return graph.to_json()

    return replace(labels, derived={"graphs": Derived(key, build)})


def streams(data: Prepared, network: "KGAE") -> dict[str, Stream]:
    """Returns the training streams, and gives the network its graph and its labels' weights."""
    config = network.config
    if config.graph.file:
        graph = Graph.read(Path(config.graph.file)).first(config.graph.nodes)
    else:
        graph = Graph.from_json(data.derived["graphs"], "The cached graph")
    network.nodes.use(graph)
    spelled = data.vocabulary.encode([node.phrase for node in graph.nodes], LONGEST_PHRASE)
    stop = data.vocabulary.encode(["."], 2)[0, 0]  # which cleaning adds to every phrase
    network.nodes.spell([row[(row >= len(RESERVED)) & (row != stop)].tolist() for row in spelled])

    image_labels, report_labels = shared_labels(data, config.labels)
    weights = [positive_weights(y, config.labels.balance) for y in (image_labels, report_labels)]
    network.positive_weights.copy_(torch.from_numpy(np.stack(weights)))

    texts = report_columns(data)
    streams = {
        "images": Stream({"images": data.images.inputs, "image_labels": image_labels}),
        "reports": Stream({**texts, "report_labels": report_labels}),
    }
    if config.stages.adapt_epochs:
        rows = np.array(data.reports.sources) == data.validated_on
        texts = {name: PaddedTokens(column.tokens[rows]) for name, column in texts.items()}
        streams["target_reports"] = Stream({**texts, "report_labels": report_labels[rows]})
    return streams


def _graph_reports(selection: Selection, settings: GraphSettings) -> list[str]:
    """Returns the reports that `graph.reports` names, to build the graph from.

    They must be reports that the trial trains on, so that a zero-shot test set stays one.
    """
    sources = {source.name for source in selection.reports}
    named = {name.strip().lower() for name in settings.reports.split(",")} - {""}
    if named == {"main"}:
        named = {selection.main_reports}
    for name in sorted(named - sources):
        error = unknown_name("data set in graph.reports:", name, sources)
        raise InputError(f"{error} It must be one whose reports are trained on (data.reports).")
    chosen = [source for source in selection.reports if not named or source.name in named]
    return [text for source in chosen for text in source.texts]
