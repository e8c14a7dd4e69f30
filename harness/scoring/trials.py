"""Scores a sweep's trials and its controls on the test split."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict

from medcycle.harness.console import warn
from medcycle.harness.tracking.sweep_runs import Scored, ScoredControls
from medcycle.harness.trial.messages import ControlReports, Reports
from medcycle.harness.trial.protocol import conventions
from medcycle.harness.trial.run import has_image_controls, write_image_controls
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.corpus.parts import Corpus, EvaluationSet
from medcycle.model.data.corpus.selection import select
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.scoring.controls import Control, score_controls, score_shuffled
from medcycle.model.scoring.intervals import intervals
from medcycle.model.scoring.meteor import Meteor
from medcycle.model.scoring.scorer import Scorer

NO_IMAGE_CONTROLS = "The linear control is left out, and the nearest neighbour."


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
            reports,
            test.references,
            groups=patients,
            training_reports=trained_on,
            halves=written.test_halves.get(test.name),
        )
        shuffled = score_shuffled(scorer, reports, test.references, patients)
        results.append(Scored(test, reports, written.attended.get(test.name), scores, shuffled))
    return results


def score_all_controls(
    scorers: Mapping[str, Scorer], corpus: Corpus, config: TrialConfig
) -> list[ScoredControls]:
    """Scores every control on each test set.

    Those that read the image use the images, reports and backbone of `config`.
    """
    controls = score_blind_controls(scorers, corpus)
    try:
        selection = select(corpus, config)
        image_reports = None
        if has_image_controls(selection, config):
            image_reports = write_image_controls(selection, config, corpus.tests)
    except Exception as error:  # absent weights or a full GPU must not cost a sweep its tables
        warn(f"{NO_IMAGE_CONTROLS} {type(error).__name__}: {error}")
        return controls
    return with_image_controls(controls, image_reports, scorers, corpus)


def score_blind_controls(scorers: Mapping[str, Scorer], corpus: Corpus) -> list[ScoredControls]:
    """Scores the controls that ignore the image: constant reports and a random one."""
    training = corpus.main_reports.texts
    results = []
    for test in corpus.tests:
        scorer = scorers[test.name]
        patients = test.patients
        figures = asdict(
            score_controls(scorer, training, corpus.val.references, test.references, patients)
        )
        reports = figures.pop("constant_reports")
        always = [reports["findings_f1"]] * len(patients)
        constant = scorer.statistics(always, test.references, groups=patients, slow=())
        results.append(ScoredControls(test.name, figures, {"constant": constant}, reports))
    return results


def with_image_controls(
    controls: list[ScoredControls],
    image_reports: ControlReports | None,
    scorers: Mapping[str, Scorer],
    corpus: Corpus,
) -> list[ScoredControls]:
    """Scores the linear and nearest-neighbour controls' reports, and adds them."""
    if image_reports is None:
        return controls
    for scored, test in zip(controls, corpus.tests, strict=True):
        for name, written in image_reports.reports[test.name].items():
            found = scorers[test.name].statistics(written, test.references, groups=test.patients)
            control = Control(found.metrics(), intervals(found))
            scored.statistics[name] = found
            scored.figures[name] = asdict(control) | image_reports.details[name]
    return controls
