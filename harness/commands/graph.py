"""`medcycle graph ...`."""

from pathlib import Path
from typing import Annotated

import typer

from medcycle.errors import InputError
from medcycle.harness.commands import options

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
    from medcycle.harness.disk.out import check_out, write_text
    from medcycle.harness.graphs import read_graph

    if out:
        if out.expanduser().exists():
            raise InputError(f"--out {out} exists. Remove it, or choose another file.")
        check_out(out, ())
    write_text(read_graph(source, nodes, cache).to_json(), out)


@app.command()
def show(source: Source = None, nodes: Nodes = None, cache: options.Cache = None) -> None:
    """Print each node, how many reports state it, and the nodes most often stated with it."""
    from rich.table import Column, Table

    from medcycle.harness.console import console
    from medcycle.harness.graphs import read_graph

    graph = read_graph(source, nodes, cache)
    table = Table("Phrase", "Kind", Column("Reports", justify="right"), "Most often with", box=None)
    for node, counts in zip(graph.nodes, graph.together, strict=True):
        closest = (-counts).argsort(kind="stable")[:NEIGHBOURS]
        others = "; ".join(f"{graph.nodes[i].phrase} ({counts[i]:,})" for i in closest if counts[i])
        kind = "abnormal" if node.abnormal else "normal"
        table.add_row(node.phrase, kind, f"{node.reports:,}", others)
    console.print(table)
