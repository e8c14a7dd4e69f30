"""`medcycle node`."""

import typer

SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True}


def node(context: typer.Context) -> None:
    """Start a node of a Ray cluster: `ray start` with its flags, less its calls home."""
    from medcycle.harness.cluster.session import start_node

    start_node(context.args)
