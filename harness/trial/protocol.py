"""How a trial's checkpoint is chosen and how its reports are scored."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.inputs import training_vocabulary
from medcycle.model.data.records import Corpus
from medcycle.model.data.vocabulary import Vocabulary
from medcycle.model.scoring.meteor import Meteor
from medcycle.model.scoring.scorer import R2GEN_LIMITS, Conventions, ReferenceCut, Scorer


def selection_metric(config: TrialConfig) -> str:
    return "bleu_4" if config.score.protocol == "paper" else "findings_lift"


def rank(validation: Mapping[str, float], metric: str) -> tuple[float, float]:
    """Higher is better, and ties go to the higher BLEU-4."""
    return validation[metric], validation["bleu_4"]


def conventions(config: TrialConfig, vocabulary: Vocabulary, test_set: str) -> Conventions:
    cut = None
    if config.score.protocol == "paper":
        limit = R2GEN_LIMITS.get(test_set, R2GEN_LIMITS["mimic_cxr"])["max_tokens"]
        cut = ReferenceCut(frozenset(vocabulary.words), limit)
    return Conventions(config.score.labeller, config.score.uncertain, cut)


@contextmanager
def open_scorers(config: TrialConfig, corpus: Corpus) -> Iterator[dict[str, Scorer]]:
    """A scorer for each test set, all served by one Java process."""
    vocabulary = training_vocabulary(corpus, config)
    with closing(Meteor()) as meteor:
        yield {
            test.name: Scorer(conventions(config, vocabulary, test.name), meteor=meteor)
            for test in corpus.tests
        }


def describe_changes(changes: Mapping[str, object]) -> str:
    """For captions, which name the protocol and the labeller in words of their own."""
    named = ("score.protocol", "score.labeller")
    return ", ".join(f"{name}={value}" for name, value in changes.items() if name not in named)
