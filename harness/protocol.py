"""How a trial's checkpoint is chosen and how its reports are scored."""

from collections.abc import Mapping

from medcycle.model.config import TrialConfig
from medcycle.model.data.vocabulary import Vocabulary
from medcycle.model.scoring.scorer import Conventions, ReferenceCut

# R2Gen's limits of 60 and 100 ids include a start marker.
REFERENCE_TOKENS, OTHER_REFERENCE_TOKENS = {"iu_xray": 59}, 99


def selection_metric(config: TrialConfig) -> str:
    return "bleu_4" if config.score.protocol == "paper" else "findings_lift"


def rank(validation: Mapping[str, float], metric: str) -> tuple[float, float]:
    """Higher is better, and ties go to the higher BLEU-4."""
    return validation[metric], validation["bleu_4"]


def conventions(config: TrialConfig, vocabulary: Vocabulary, test_set: str) -> Conventions:
    cut = None
    if config.score.protocol == "paper":
        limit = REFERENCE_TOKENS.get(test_set, OTHER_REFERENCE_TOKENS)
        cut = ReferenceCut(frozenset(vocabulary.words), limit)
    return Conventions(config.score.labeller, config.score.uncertain, cut)
