"""One trial from start to end: train, keep the checkpoint that validates best, write its reports.

It runs in a Ray worker or, for `medcycle train`, in the driver. It records nothing itself.
"""

import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch

from medcycle.harness.protocol import conventions, rank, selection_metric
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.config import TrialConfig
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.records import Corpus, EvaluationSet
from medcycle.model.devices import default_device
from medcycle.model.generation import generate
from medcycle.model.methods import build_network, prepare
from medcycle.model.pretrained import weights_file
from medcycle.model.scoring.scorer import Scorer
from medcycle.model.stages import Method
from medcycle.model.training import Progress, train


@dataclass(frozen=True, kw_only=True)
class Trial:
    number: int
    name: str
    arm: str
    config: TrialConfig
    folder: Path
    tested: bool  # search trials never see the test split

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint"


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What the chosen checkpoint did."""

    epoch: int
    validation: Mapping[str, float]
    val_reports: list[str]
    test_reports: dict[str, list[str]]  # by test set


@dataclass(frozen=True)
class Failure:
    cause: str
    traceback: str = ""


Message = Progress | Outcome | Failure


def run_trial(trial: Trial, corpus: Corpus, cache: Path) -> Iterator[Message]:
    """Yields progress, and last the outcome or the failure."""
    try:
        yield from _run(trial, corpus, cache)
    except Exception as error:
        yield Failure(f"{type(error).__name__}: {error}", traceback.format_exc())


def _run(trial: Trial, corpus: Corpus, cache: Path) -> Iterator[Message]:
    config, device = trial.config, default_device()
    inputs = Inputs(corpus, config, cache)
    vocabulary = inputs.vocabulary
    scorer = Scorer(conventions(config, vocabulary, corpus.val.name), meteor=False)

    torch.set_num_threads(config.train.threads)
    torch.manual_seed(config.seed)
    network = build_network(config, len(vocabulary))
    if weights := weights_file(config.image):
        network.backbone.load_pretrained(weights)
    streams = prepare(inputs, network)
    network.to(device)

    def reports_for(part: EvaluationSet, writer: Method) -> list[str]:
        return generate(writer, inputs.case_column(part), vocabulary, config)

    def validate() -> Mapping[str, float]:
        return scorer.quick(reports_for(corpus.val, network), corpus.val.references)

    best, metric = None, selection_metric(config)
    for progress in train(network, streams, config, validate):
        scores = progress.validation
        if scores and (best is None or rank(scores, metric) > rank(best, metric)):
            best = scores
            Checkpoint(
                network=network,
                config=config,
                vocabulary=vocabulary,
                stage=progress.stage,
                epoch=progress.epoch,
                step=progress.step,
            ).save(trial.checkpoint)
        yield progress

    assert best is not None, "the last epoch always validates"
    chosen = Checkpoint.load(trial.checkpoint)
    writer, tests = chosen.network.to(device), corpus.tests if trial.tested else ()
    yield Outcome(
        epoch=chosen.epoch,
        validation=best,
        val_reports=reports_for(corpus.val, writer),
        test_reports={part.name: reports_for(part, writer) for part in tests},
    )
