"""One system's scores, intervals and warnings, as data for JSON."""

from typing import Any

from medcycle.model.scoring.controls import shuffled_image_warning
from medcycle.model.scoring.defects import DEFECTS_VERSION
from medcycle.model.scoring.intervals import intervals
from medcycle.model.scoring.scorer import Scores

FORMAT = 1


def scorecard(scores: Scores) -> dict[str, Any]:
    """Returns the scores with their intervals, signatures and warnings, as a dict for JSON.

    `score --json` prints it, and a run keeps it as scores.json.
    """
    warnings = list(scores.warnings)
    if warning := shuffled_image_warning(scores.statistics):
        warnings.append(warning)
    return {
        "format": FORMAT,
        "reports": len(scores.statistics),
        "resampled_groups": int(scores.statistics.groups.max()) + 1,  # patients, or else studies
        "signature": scores.signature,
        "sacrebleu_signature": scores.sacrebleu_signature,
        "defect_rules": DEFECTS_VERSION,
        "metrics": scores.metrics,
        "intervals": intervals(scores.statistics),
        "warnings": warnings,
    }
