"""Writes the reports of the controls that read the image. It needs a GPU as a trial does."""

from medcycle.harness.trial.messages import RivalReports
from medcycle.model.compose.rivals import ImageRivals
from medcycle.model.data.inputs import Inputs


def has_rivals(inputs: Inputs) -> bool:
    return bool(inputs.config.score.linear_control and inputs.label_schema)


def write_rivals(inputs: Inputs) -> RivalReports:
    rivals = ImageRivals(inputs)
    reports = {test.name: rivals.reports(test) for test in inputs.corpus.tests}
    note = {"note": rivals.note}
    return RivalReports(reports, {"linear": note | {"chosen": rivals.chosen}, "nearest": note})
