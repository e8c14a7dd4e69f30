"""Scores a trial's reports on the test split."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from medcycle.harness.tracking.scores import Scored
from medcycle.harness.trial.messages import Reports
from medcycle.harness.trial.protocol import conventions
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.corpus.parts import Corpus, EvaluationSet
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.scoring.controls import score_shuffled
from medcycle.model.scoring.meteor import Meteor
from medcycle.model.scoring.scorer import Scorer


@contextmanager
def open_scorers(
    config: TrialConfig, vocabulary: Vocabulary, tests: Sequence[EvaluationSet]
) -> Iterator[dict[str, Scorer]]:
    """Opens a scorer for each test set, all served by one Java process.

    Under the paper's protocol, the vocabulary decides which words of a reference are rare.
    """
    with closing(Meteor()) as meteor:
        yield {
            test.name: Scorer(conventions(config, vocabulary, test.name), meteor=meteor)
            for test in tests
        }


def score_trial(
    scorers: Mapping[str, Scorer], corpus: Corpus, written: Reports, trained_on: Sequence[str]
) -> list[Scored]:
    """Scores a trial's reports, as written and shuffled, on each test set that it wrote for.

    `trained_on` is every report that it saw in training.
    """
    results = []
    for test in (test for test in corpus.tests if test.name in written.tests):
        scorer = scorers[test.name]
        reports = written.tests[test.name]
        patients = test.patients
        scores = scorer.score(
            reports, test.references, groups=patients, training_reports=trained_on
        )
        shuffled = score_shuffled(scorer, reports, test.references, patients)
        results.append(Scored(test, reports, written.attended.get(test.name), scores, shuffled))
    return results
