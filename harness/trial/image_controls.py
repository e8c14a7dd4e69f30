"""Writes the reports of the controls that read the image. They need a GPU as a trial does."""

from collections.abc import Sequence
from dataclasses import replace

from medcycle.harness.trial.messages import ControlReports
from medcycle.model.compose.controls import ImageControls
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.arrays import Needs
from medcycle.model.data.corpus.parts import EvaluationSet
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.prepare import evaluation_inputs, prepare


def has_image_controls(selection: Selection, config: TrialConfig) -> bool:
    """Returns True if the image controls are on, and the images have labels for them."""
    return bool(config.score.linear_control and selection.images.schema)


def write_image_controls(
    selection: Selection, config: TrialConfig, tests: Sequence[EvaluationSet]
) -> ControlReports:
    """Fits the linear and nearest-neighbour controls, and writes their test reports."""
    data = prepare(replace(selection, all_pairs=None), config, Needs(image_labels=True))
    controls = ImageControls(data, config.image, selection.cache)
    reports = {
        test.name: controls.reports(evaluation_inputs(test, config.image, selection.cache))
        for test in tests
    }
    note = {"note": controls.note}
    return ControlReports(reports, {"linear": note | {"chosen": controls.chosen}, "nearest": note})
