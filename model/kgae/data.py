"""KGAE's graph and training streams."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import torch

from medcycle.errors import InputError, unknown_name
from medcycle.model.data.identity import remembered
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.parts import code_digest
from medcycle.model.data.shared_labels import check_schemas, positive_weights, shared_labels
from medcycle.model.data.streams import Stream
from medcycle.model.files import digest
from medcycle.model.kgae.config import GraphSettings, KgaeConfig
from medcycle.model.kgae.graph import NO_PHRASES, Graph
from medcycle.model.kgae.phrases import finding_phrases
from medcycle.model.labels import load_labeller
from medcycle.model.networks.tokens import RESERVED
from medcycle.model.progress import tracked

if TYPE_CHECKING:
    from medcycle.model.kgae.network import KGAE

LONGEST_PHRASE = 16  # tokens


def check(inputs: Inputs) -> None:
    config = cast(KgaeConfig, inputs.config)
    check_schemas(inputs, config.labels)
    if config.graph.file:
        Graph.read(Path(config.graph.file))
    elif not any(map(finding_phrases, _graph_reports(inputs, config.graph))):
        raise InputError(f"{NO_PHRASES} Give a graph of your own in graph.file.")
    if config.stages.adapt_epochs and inputs.corpus.val.name not in inputs.report_schemas:
        raise InputError(
            f"stages.adapt_epochs needs the training reports of {inputs.corpus.val.name}, the "
            "data set validated on. Set data.reports=all, or stages.adapt_epochs=0."
        )


def prepare(inputs: Inputs, network: "KGAE") -> dict[str, Stream]:
    config, graph = network.config, _graph(inputs, network.config.graph)
    network.nodes.use(graph)
    spelled = inputs.vocabulary.encode([node.phrase for node in graph.nodes], LONGEST_PHRASE)
    stop = inputs.vocabulary.encode(["."], 2)[0, 0]  # which cleaning adds to every phrase
    network.nodes.spell([row[(row >= len(RESERVED)) & (row != stop)].tolist() for row in spelled])

    image_labels, report_labels = shared_labels(inputs, config.labels)
    weights = [positive_weights(y, config.labels.balance) for y in (image_labels, report_labels)]
    network.positive_weights.copy_(torch.from_numpy(np.stack(weights)))

    def reports(rows: list[int]) -> Stream:
        tokens = inputs.tokens([texts[row] for row in rows])
        return Stream({"reports": tokens, "report_labels": report_labels[rows]})

    texts = [report.text for report in inputs.reports]
    streams = {
        "images": Stream({"images": inputs.image_column(), "image_labels": image_labels}),
        "reports": reports(list(range(len(texts)))),
    }
    if config.stages.adapt_epochs:
        target = inputs.corpus.val.name
        rows = [row for row, report in enumerate(inputs.reports) if report.source == target]
        streams["target_reports"] = reports(rows)
    return streams


def _graph(inputs: Inputs, settings: GraphSettings) -> Graph:
    if settings.file:
        return Graph.read(Path(settings.file)).first(settings.nodes)
    reports, size = list(_graph_reports(inputs, settings)), settings.nodes
    code = code_digest(Graph.__module__, finding_phrases.__module__)
    key = digest([reports, size, code, load_labeller().signature])

    def build() -> str:
        return Graph.from_reports(
            tracked(reports, len(reports), "Building the graph"), size
        ).to_json()

    return Graph.from_json(remembered(inputs.cache, "graphs", key, build), "The cached graph")


def _graph_reports(inputs: Inputs, settings: GraphSettings) -> Iterator[str]:
    """Only reports that the trial trains on, so a zero-shot test set stays one."""
    sources = set(inputs.report_schemas)
    named = {name.strip().lower() for name in settings.reports.split(",")} - {""}
    if named == {"main"}:
        named = {inputs.corpus.main_reports.name}
    for name in sorted(named - sources):
        error = unknown_name("data set in graph.reports:", name, sources)
        raise InputError(f"{error} It must be one whose reports are trained on (data.reports).")
    return (report.text for report in inputs.reports if not named or report.source in named)
