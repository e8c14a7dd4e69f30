"""`medcycle graph ...`.

Of a data set, these read the whole training split. A run with --data uses only its report half, so
its graph differs.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from medcycle.errors import InputError
from medcycle.harness.commands import options

if TYPE_CHECKING:
    from medcycle.model.kgae.graph import Graph

app = typer.Typer(help="Build, export and read KGAE's knowledge graph.", no_args_is_help=True)

NEIGHBOURS = 3
Source = Annotated[
    Path | None,
    typer.Argument(
        metavar="[SOURCE]",
        help="A data set (its training reports), a CSV file with the column report, a KGAE "
        "checkpoint or an exported graph. Default: the phantom set.",
    ),
]
Nodes = Annotated[
    int | None,
    typer.Option(help="Keep this many of the most frequent. Default: 200, or all that are stored."),
]


@app.command()
def export(
    source: Source = None,
    nodes: Nodes = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The JSON to write. Default: print it.")
    ] = None,
    cache: options.Cache = None,
) -> None:
    """Write the graph as JSON, which the setting graph.file reads."""
    from medcycle.harness.disk.report_csv import check_out, write_text

    if out:
        if out.expanduser().exists():
            raise InputError(f"--out {out} exists. Remove it, or choose another file.")
        check_out(out, ())
    write_text(_graph(source, nodes, cache).to_json(), out)


@app.command()
def show(source: Source = None, nodes: Nodes = None, cache: options.Cache = None) -> None:
    """Print each node, how many reports state it, and the nodes most often stated with it."""
    from rich.table import Column, Table

    from medcycle.harness.console import console

    graph = _graph(source, nodes, cache)
    table = Table("Phrase", "Kind", Column("Reports", justify="right"), "Most often with", box=None)
    for node, counts in zip(graph.nodes, graph.together, strict=True):
        closest = (-counts).argsort(kind="stable")[:NEIGHBOURS]
        others = "; ".join(f"{graph.nodes[i].phrase} ({counts[i]:,})" for i in closest if counts[i])
        kind = "abnormal" if node.abnormal else "normal"
        table.add_row(node.phrase, kind, f"{node.reports:,}", others)
    console.print(table)


def _graph(source: Path | None, nodes: int | None, cache: Path | None) -> "Graph":
    from medcycle.harness.plan.data_flags import training_reports
    from medcycle.model.kgae.config import KgaeConfig
    from medcycle.model.kgae.graph import Graph
    from medcycle.tabular import read_table

    size = KgaeConfig().updated({} if nodes is None else {"graph.nodes": nodes}).graph.nodes
    source = source and source.expanduser()
    if source and not source.exists():
        raise InputError(f"{source} does not exist.")
    if source and source.suffix.lower() == ".json" and source.name != "annotation.json":
        return Graph.read(source).first(nodes)
    if source and any(source.glob("*.safetensors")):
        return _trained_on(source).first(nodes)
    if source and source.suffix.lower() in (".csv", ".tsv"):
        table = read_table(source, ["report"], ["split"])
        if "split" in table:
            table = table.filter(table["split"].str.to_lowercase().str.starts_with("train"))
        return Graph.from_reports(table["report"], size)
    return Graph.from_reports(training_reports(source, cache), size)


def _trained_on(folder: Path) -> "Graph":
    from medcycle.model.checkpoints import Checkpoint
    from medcycle.model.kgae.network import KGAE

    checkpoint = Checkpoint.load(folder)
    if isinstance(checkpoint.network, KGAE) and checkpoint.network.nodes.graph:
        return checkpoint.network.nodes.graph
    raise InputError(f"{folder} is a model of {checkpoint.config.method}, which has no graph.")
