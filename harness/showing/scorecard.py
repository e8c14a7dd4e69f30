"""Prints the result of `medcycle score`."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.table import Table

from medcycle.harness.console import console
from medcycle.model.labels.schema import OBSERVATIONS
from medcycle.model.scoring.clinical import OBSERVATION_KEYS
from medcycle.model.scoring.defects import RULES

HEADLINE = (
    "bleu_1 bleu_2 bleu_3 bleu_4 meteor rouge_l cider sacrebleu ce_precision ce_recall ce_f1 "
    "micro_f1_14 micro_f1_5 example_f1_14 findings_f1 findings_lift normal_recall distinct_share "
    "copied_share"
)


def show_scores(card: Mapping[str, Any], added: Mapping[str, bool]) -> None:
    """Prints a scorecard. `added` are the user's own metrics, each with whether lower is better."""
    metrics = card["metrics"]
    other = card.get("against")
    extra = ("The run", "Difference", "95% interval", "p") if other else ()
    table = _table("Metric", "Score", "95% interval", *extra)
    for name in (name for name in (*HEADLINE.split(), *RULES, *added) if name in metrics):
        heading = f"{name} (cost)" if added.get(name) else name
        row = [heading, f"{metrics[name]:z.3f}", _interval(card["intervals"].get(name))]
        if other and (test := other["tests"].get(name)):
            row += [f"{other['metrics'][name]:z.3f}", f"{test['difference']:+z.3f}"]
            row += [_interval(test["interval"]), f"{test['p']:.3f}"]
        table.add_row(*row)
    observations = _table("Observation", "Support", "Precision", "Recall", "F1")
    for name, key in zip(OBSERVATIONS, OBSERVATION_KEYS, strict=True):
        values = [metrics.get(f"{key}_{measure}") for measure in ("precision", "recall", "f1")]
        cells = ["-" if value is None else f"{value:.3f}" for value in values]
        observations.add_row(name, f"{metrics[f'{key}_support']:.0f}", *cells)

    console.print(
        f"{card['reports']:,} reports of {card['resampled_groups']:,} patients or studies"
        + (f", against {other['run']}" if other else "")
    )
    console.print(table, observations)
    lines = [
        f"Signature: {card['signature']}",
        f"sacreBLEU: {card['sacrebleu_signature']}",
        f"Defect rules: {card['defect_rules']}",
    ]
    lines += [f"Warning: {warning}" for warning in card["warnings"]]
    if "recorded" in card:
        lines.append(f"Recorded in MLflow as run {card['recorded']}.")
    console.print(*lines, sep="\n", soft_wrap=True)


def _table(first: str, *others: str) -> Table:
    table = Table(first, box=box.HORIZONTALS, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in others:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def _interval(bounds: tuple[float, float] | None) -> str:
    return f"{bounds[0]:z.3f} to {bounds[1]:z.3f}" if bounds else ""
