"""The note that names a table's rows whose reports are poor, whatever its columns show."""

from collections.abc import Mapping, Sequence
from statistics import mean

from medcycle.results.recorded.readers import Run

BAD_SHARE = 0.02  # or more
FAIR_NORMAL_RECALL = 0.7  # or more
ROWS_NAMED = 5
WORDS = {
    **{"contradiction_share": "contradictory", "prior_share": "citing a prior study"},
    **{"placeholder_share": "with placeholders", "broken_share": "broken"},
}


def faults_note(rows: Mapping[str, Sequence[Run]], prefix: str) -> list[str]:
    """One note or none. `prefix` leads the metrics' names, which older runs lack."""
    faults = {name: _faults(runs, prefix) for name, runs in rows.items()}
    named = [f"{name} ({', '.join(found)})" for name, found in faults.items() if found]
    if more := len(named[ROWS_NAMED:]):
        named[ROWS_NAMED:] = [f"and {more} more"]
    return [f"Poor reports: {'; '.join(named)}."] if named else []


def _faults(runs: Sequence[Run], prefix: str) -> list[str]:
    means = {
        metric: round(mean(values), 9)  # a mean of exactly 2% must not fall short as a float
        for metric in (*WORDS, "normal_recall")
        if (values := [r.metrics[prefix + metric] for r in runs if prefix + metric in r.metrics])
    }
    found = [
        f"{means[m]:.0%} {words}" for m, words in WORDS.items() if means.get(m, 0) >= BAD_SHARE
    ]
    if means.get("normal_recall", 1) < FAIR_NORMAL_RECALL:
        found.append(f"normal recall {means['normal_recall']:.3f}")
    return found
