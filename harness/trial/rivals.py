"""Writes the reports of the controls that read the image. It needs a GPU as a trial does."""

from collections.abc import Sequence
from dataclasses import replace

from medcycle.harness.trial.messages import RivalReports
from medcycle.model.compose.rivals import ImageRivals
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.arrays import Needs
from medcycle.model.data.corpus.parts import EvaluationSet
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.prepare import evaluation_inputs, prepare


def has_rivals(selection: Selection, config: TrialConfig) -> bool:
    return bool(config.score.linear_control and selection.images.schema)


def write_rivals(
    selection: Selection, config: TrialConfig, tests: Sequence[EvaluationSet]
) -> RivalReports:
    data = prepare(replace(selection, all_pairs=None), config, Needs(image_labels=True))
    rivals = ImageRivals(data, config.image, selection.cache)
    reports = {
        test.name: rivals.reports(evaluation_inputs(test, config.image, selection.cache))
        for test in tests
    }
    note = {"note": rivals.note}
    return RivalReports(reports, {"linear": note | {"chosen": rivals.chosen}, "nearest": note})
