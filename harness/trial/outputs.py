"""Runs a trial's model on a validation or test set: the whole model, and each half alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from medcycle.harness.trial.messages import Reports, Trial
from medcycle.harness.trial.protocol import conventions
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.data.arrays import DataColumn, Prepared, Sample
from medcycle.model.data.corpus.parts import EvaluationSet
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.prepare import model_inputs, training_vocabulary
from medcycle.model.data.text.observations import known_labels
from medcycle.model.interface.classifier import TYPICAL_IMAGES, Typical
from medcycle.model.interface.method import AutoEncoder, Method, in_batches
from medcycle.model.scoring.clinical import undetected
from medcycle.model.scoring.details import DETAIL_METRICS
from medcycle.model.scoring.halves import Halves, Probe
from medcycle.model.scoring.scorer import Scorer
from medcycle.model.scoring.statistics import Statistics

PROBE_IMAGES = 5_000  # evenly spaced, of a larger set


class Output(NamedTuple):
    """What a model gives for the cases of one set."""

    reports: list[str]
    halves: Halves


class Validation:
    """Runs a trial's model on the validation set, and scores what it gives. Close it after use."""

    def __init__(self, trial: Trial, selection: Selection, val: EvaluationSet) -> None:
        self._trial = trial
        self._selection = selection
        self._val = val
        vocabulary = training_vocabulary(selection, trial.config)
        self.scorer = Scorer(conventions(trial.config, vocabulary, val.name))
        self.scorer.remember_labels(val.references, selection.cache)

    def close(self) -> None:
        self.scorer.close()

    @cached_property
    def _images(self) -> DataColumn:
        return model_inputs(self._val, self._trial.config, self._selection.cache)

    def run(self, network: Method, probe: Probe | None, typical: Typical | None = None) -> Output:
        halves = run_halves(network, probe, self._images, self._val.references, self.scorer)
        halves = with_probabilities(halves, network, typical, self._images)
        return Output(network.reports(self._images), halves)

    def score(self, output: Output) -> dict[str, float]:
        """Returns the usual validation metrics, and those that the sweep asks for."""
        also = self._trial.validated
        data = self._selection
        seen = data.report_texts + data.pair_texts if "copied_share" in also else None
        return self.scorer.quick(output.reports, self._val.references, also, seen, output.halves)

    def undetected(self, output: Output) -> list[str]:
        """Names the findings that no report states together with its reference."""
        return undetected(*map(self.scorer.observations, (output.reports, self._val.references)))

    def statistics(self, output: Output) -> Statistics:
        """Returns the statistics from which the usual metrics get their intervals."""
        val = self._val
        return self.scorer.statistics(
            output.reports,
            val.references,
            groups=val.patients,
            slow=DETAIL_METRICS,
            halves=output.halves,
        )


def add_test(
    reports: Reports, chosen: Checkpoint, test: EvaluationSet, images: DataColumn, scorer: Scorer
) -> None:
    """Runs a checkpoint on a test set's images, and adds all that it gives to `reports`."""
    network = chosen.network
    reports.tests[test.name] = network.reports(images)
    halves = run_halves(network, chosen.probe, images, test.references, scorer)
    reports.test_halves[test.name] = with_probabilities(halves, network, chosen.typical, images)
    if nodes := network.attended(images):
        reports.attended[test.name] = nodes


def fit_probe(network: Method, data: Prepared, selection: Selection) -> Probe | None:
    """Fits the probe of `image_f1` on training images, if they have labels and the model halves."""
    images = data.images
    if not (isinstance(network, AutoEncoder) and network.config.has_halves and images.schema):
        return None
    sample = Sample(images.inputs, PROBE_IMAGES)
    findings = [images.findings[row] for row in sample.rows]
    labels = known_labels(findings, images.schema, data.phrases, own=selection.images.own)
    return Probe.fit(network.vectors(network.image_vector, sample).numpy(), labels)


def run_halves(
    network: Method,
    probe: Probe | None,
    images: DataColumn,
    references: Sequence[str],
    scorer: Scorer,
) -> Halves:
    """Probes the images and rewrites the references, if the model has such halves.

    Only the labels of the rewritten reports are kept, since their text is close to the references'.
    """
    if not (isinstance(network, AutoEncoder) and network.config.has_halves):
        return Halves()
    probed = probe(network.vectors(network.image_vector, images).numpy()) if probe else None
    rewritten = scorer.observations(network.rewrite(references))
    return Halves(None if probed is None else probed.tolist(), rewritten.tolist())


def typical_cells(network: Method, data: Prepared) -> Typical | None:
    """Averages some training images as the model's classifier sees them, if it has one."""
    classifier = network.finding_classifier()
    sample = Sample(data.images.inputs, TYPICAL_IMAGES)
    batches = in_batches(sample, network.config.generate.batch_size)
    return classifier.typical(batches) if classifier else None


def with_probabilities(
    halves: Halves, network: Method, typical: Typical | None, images: DataColumn
) -> Halves:
    """Adds the probabilities of the model's classifier, which `typical` shows that it has."""
    if not (typical and (classifier := network.finding_classifier())):
        return halves
    found = classifier.probabilities(in_batches(images, network.config.generate.batch_size))
    return replace(halves, probabilities=np.where(np.isnan(found), None, found).tolist())  # type: ignore[call-overload]
