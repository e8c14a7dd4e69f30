"""One system's scores, intervals and warnings, as data for JSON."""

from typing import Any

from medcycle.model.scoring.defects import DEFECTS_VERSION
from medcycle.model.scoring.intervals import intervals
from medcycle.model.scoring.scorer import Scores

FORMAT = 1


def scorecard(scores: Scores) -> dict[str, Any]:
    """Returns the scores with their intervals, signatures and warnings, as a dict for JSON.

    `score --json` prints it, and a run keeps it as scores.json.
    """
    bounds = intervals(scores.statistics)
    warnings = list(scores.warnings)
    # The lift is the margin over all shuffles, so no single shuffle's luck decides.
    if "findings_lift" not in bounds or bounds["findings_lift"][0] <= 0:
        warnings.append(
            "The model does not beat its shuffled-image control (findings_lift is not above 0 at "
            "95%), so these scores do not show that it uses the image."
        )
    return {
        "format": FORMAT,
        "reports": len(scores.statistics),
        "resampled_groups": int(scores.statistics.groups.max()) + 1,  # patients, or else studies
        "signature": scores.signature,
        "sacrebleu_signature": scores.sacrebleu_signature,
        "defect_rules": DEFECTS_VERSION,
        "metrics": scores.metrics,
        "intervals": bounds,
        "warnings": warnings,
    }
