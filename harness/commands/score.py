"""`medcycle score`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from medcycle.harness.commands import options


def score(
    predictions: Annotated[
        Path, Option(metavar="FILE", help="CSV, JSON, JSON Lines or a report a line.")
    ],
    references: Annotated[
        Path, Option(metavar="FILE", help="In the same formats. One file may hold both sides.")
    ],
    prediction_column: Annotated[
        str | None, Option(metavar="NAME", help="The column or JSON field of the predictions.")
    ] = None,
    reference_column: Annotated[
        str | None, Option(metavar="NAME", help="The column or JSON field of the references.")
    ] = None,
    in_order_of: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Gives reports without ids this file's, in its order: a table's, or those of the "
            "test split in R2Gen's annotation.json.",
        ),
    ] = None,
    section: options.Section = None,
    labeller: options.Labeller = "builtin",
    uncertain: options.Uncertain = "negative",
    protocol: Annotated[
        Literal["strict", "paper"],
        Option(help="paper: R2Gen's cut references. Needs --training-reports and --test-set."),
    ] = "strict",
    training_reports: Annotated[
        Path | None,
        Option(metavar="FILE", help="Gives copied_share, and the vocabulary of --protocol paper."),
    ] = None,
    test_set: Annotated[
        str | None, Option(metavar="NAME", help="Which set this is: iu_xray, mimic_cxr, phantom...")
    ] = None,
    against: Annotated[
        str | None, Option(metavar="RUN", help="Test against a run: SWEEP/TRIAL or its MLflow id.")
    ] = None,
    record: Annotated[
        str | None, Option(metavar="NAME", help="Store the scores in MLflow as an external row.")
    ] = None,
    scorer: options.Scorers = None,
    radeval: options.Radeval = None,
    scores: options.ScoreFiles = None,
    cost: options.Costs = None,
    plugin: options.Plugins = None,
    out: options.Out = options.DEFAULT_OUT,
    tracking_uri: options.TrackingUri = None,
    as_json: options.Json = False,
) -> None:
    """Score any system's reports, with intervals and a signature."""
    from medcycle.harness.scoring.report_files import read_reports
    from medcycle.harness.scoring.report_pairs import aligned_reports, matched
    from medcycle.harness.scoring.score import ScoreOptions, score_reports
    from medcycle.harness.showing.scorecard import show_scores

    both = matched(
        predictions,
        references,
        section,
        prediction_column=prediction_column,
        reference_column=reference_column,
        order=in_order_of,
    )
    aligned = aligned_reports(both)
    training = None
    if training_reports:
        training = read_reports(training_reports, "references")["report"].to_list()
    chosen = ScoreOptions(
        labeller=labeller or "builtin",
        uncertain=uncertain or "negative",
        protocol=protocol,
        training=training,
        test_set=test_set,
        against=against,
        record=record,
        scorers=scorer or [],
        radeval=radeval,
        score_files=scores or [],
        costs=cost or [],
        plugins=plugin or [],
        out=out,
        tracking_uri=tracking_uri,
    )
    card, added_metrics = score_reports(aligned, chosen)
    if as_json:
        typer.echo(json.dumps(card | ({"section": section} if section else {}), indent=2))
    else:
        show_scores(card, added_metrics)
