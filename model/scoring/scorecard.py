"""All that is known of one system's scores, as plain data."""

from typing import Any

from medcycle.model.scoring.controls import shuffled_image_warning
from medcycle.model.scoring.defects import rules_version
from medcycle.model.scoring.intervals import intervals
from medcycle.model.scoring.scorer import Scores

FORMAT = 1


def scorecard(scores: Scores) -> dict[str, Any]:
    """What `score --json` prints, and what a run keeps as scores.json."""
    flag = shuffled_image_warning(scores.statistics)
    return {
        "format": FORMAT,
        "reports": len(scores.statistics),
        "resampled_groups": int(scores.statistics.groups.max()) + 1,  # patients, or else studies
        "signature": scores.signature,
        "sacrebleu_signature": scores.sacrebleu_signature,
        "defect_rules": rules_version(),
        "metrics": scores.metrics,
        "intervals": intervals(scores.statistics),
        "warnings": [*scores.warnings, *([flag] if flag else [])],
    }
