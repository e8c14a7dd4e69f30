"""The note that names a table's rows whose reports are poor, whatever its columns show."""

from collections.abc import Mapping, Sequence
from statistics import mean

from medcycle.results.recorded.readers import Run

BAD_SHARE = 0.02  # or more
FAIR_NORMAL_RECALL = 0.7  # or more
ROWS_NAMED = 5
WORDS = {
    "contradiction_share": "contradictory",
    "prior_share": "citing a prior study",
    "placeholder_share": "with placeholders",
    "broken_share": "broken",
}


def faults_note(rows: Mapping[str, Sequence[Run]], prefix: str) -> list[str]:
    """Returns a note that names the rows with many defects or a low normal recall, if any have.

    `prefix` starts the names of the metrics. A run that lacks them is ignored.
    """
    faults = {name: _faults(runs, prefix) for name, runs in rows.items()}
    named = [f"{name} ({', '.join(found)})" for name, found in faults.items() if found]
    if more := len(named[ROWS_NAMED:]):
        named[ROWS_NAMED:] = [f"and {more} more"]
    return [f"Poor reports: {'; '.join(named)}."] if named else []


def _faults(runs: Sequence[Run], prefix: str) -> list[str]:
    """Returns a phrase for each way in which one row's reports are poor, such as "5% broken"."""
    means = {}
    for metric in (*WORDS, "normal_recall"):
        values = [run.metrics[prefix + metric] for run in runs if prefix + metric in run.metrics]
        if values:  # rounded, so that a mean of exactly 2% does not fall short as a float
            means[metric] = round(mean(values), 9)
    found = [
        f"{means[m]:.0%} {words}" for m, words in WORDS.items() if means.get(m, 0) >= BAD_SHARE
    ]
    if means.get("normal_recall", 1) < FAIR_NORMAL_RECALL:
        found.append(f"normal recall {means['normal_recall']:.3f}")
    return found
