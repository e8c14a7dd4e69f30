"""Reads or builds KGAE's knowledge graph, for the `graph` commands."""

from pathlib import Path

import polars as pl

from medcycle.errors import InputError
from medcycle.harness.data_sets import open_data
from medcycle.model.data.corpus.assembly import with_split
from medcycle.model.data.corpus.checks import require_reports
from medcycle.model.data.readers.data_set import TRAINING
from medcycle.model.kgae.config import KgaeConfig
from medcycle.model.kgae.graph import Graph
from medcycle.tabular import read_table


def read_graph(source: Path | None, nodes: int | None, cache: Path | None) -> Graph:
    """Loads the graph of a JSON file or a checkpoint, or builds that of a table or a data set.

    It reads a data set's whole training split. A run with --data uses only the report half of that,
    so its graph differs.
    """
    size = KgaeConfig().updated({} if nodes is None else {"graph.nodes": nodes}).graph.nodes
    source = source and source.expanduser()
    if source and not source.exists():
        raise InputError(f"{source} does not exist.")
    if source and source.suffix.lower() == ".json" and source.name != "annotation.json":
        return Graph.read(source).first(nodes)
    if source and any(source.glob("*.safetensors")):
        return _checkpoint_graph(source).first(nodes)
    if source and source.suffix.lower() in (".csv", ".tsv"):
        table = read_table(source, ["report"], ["split"])
        if "split" in table:
            table = table.filter(table["split"].str.to_lowercase().str.starts_with("train"))
        return Graph.from_reports(table["report"], size)
    return Graph.from_reports(_training_reports(source, cache), size)


def _training_reports(folder: Path | None, cache: Path | None) -> list[str]:
    data = with_split(open_data([folder] if folder else [], None, cache).data, "train")
    require_reports(data, "This command")
    rows = TRAINING & ~data.imaged if data.synthetic else pl.col("split") == "train"
    return data.reports(rows)["report"].to_list()


def _checkpoint_graph(folder: Path) -> Graph:
    from medcycle.model.checkpoints import Checkpoint  # only this source needs torch
    from medcycle.model.kgae.network import KGAE

    checkpoint = Checkpoint.load(folder)
    if isinstance(checkpoint.network, KGAE) and checkpoint.network.nodes.graph:
        return checkpoint.network.nodes.graph
    raise InputError(f"{folder} is a model of {checkpoint.config.method}, which has no graph.")
