"""Which checkpoint a trial keeps, and what it tells the driver."""

from pathlib import Path

import pytest

from medcycle.harness.disk.storage import Place
from medcycle.harness.plan.plan import make_plan
from medcycle.harness.plan.request import Request
from medcycle.harness.trial.messages import REPORTS, Failure, Point, Trial, bundled
from medcycle.harness.trial.run import run_trial
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.interface.method import Method
from medcycle.model.scoring.scorer import Scorer


@pytest.mark.parametrize(
    ("protocol", "lifts", "bleus", "epoch"),
    [
        ("strict", [0.1, 0.5, 0.2], [0.9, 0.1, 0.1], 2),
        ("strict", [0.1, 0.3, 0.3], [0.9, 0.1, 0.2], 3),
        ("paper", [0.1, 0.5, 0.2], [0.9, 0.1, 0.1], 1),
    ],
)
@pytest.mark.usefixtures("no_tables")
def test_the_checkpoint_is_the_one_that_validates_best(
    sweep, monkeypatch, protocol, lifts, bleus, epoch
):
    curve = ({"findings_lift": a, "bleu_4": b} for a, b in zip(lifts, bleus, strict=True))
    monkeypatch.setattr(Scorer, "quick", lambda *_: next(curve))
    _, sweeps = sweep("arms: {a: {train.epochs: 3}}", "--protocol", protocol)
    run = sweeps["mine"]["a-seed0"].data
    assert run.metrics["chosen/val/findings_lift"] == lifts[epoch - 1]
    assert Checkpoint.load(Path("runs/sweeps/mine/trials/0000/checkpoint")).epoch == epoch
    assert ("references:cut59" in run.tags["medcycle.signature.iu_xray"]) == (protocol == "paper")


def test_losses_are_bundled_but_a_validation_or_an_end_goes_at_once():
    def point(step, validation=None):
        return Point(
            stage="", epoch=1, step=step, total_steps=9, time=0, losses={}, validation=validation
        )

    sent = [point(1), point(2), point(3, {"bleu_4": 0}), point(4), Failure("NaN")]
    assert list(bundled(sent)) == [sent[:1], sent[1:3], sent[3:]]


def test_a_failure_says_where_it_was_raised_without_quoting_anything(monkeypatch, tiny_config):
    def learn(share):
        raise KeyError("a sentence of a report")

    monkeypatch.setattr("medcycle.harness.trial.gpu.claim", learn)
    trial = Trial(number=0, name="", config=tiny_config(), place=Place("."), tested=False)
    (failure,) = run_trial(trial, None, None)
    assert (
        failure.raised_at == f"KeyError in learn (test_run.py:{learn.__code__.co_firstlineno + 1})"
    )
    assert "a sentence of a report" in failure.cause


@pytest.mark.parametrize("interrupted", [False, True])
def test_the_best_validations_reports_are_kept_and_written_again_only_after_an_interruption(
    invented_iu, tmp_path, monkeypatch, interrupted
):
    changes = ["train.epochs=3", "train.batch_size=4", "train.learning_rate=0.03"]
    plan = make_plan(Request(data=invented_iu, preset="smoke", set=changes))
    lifts = iter([0.5, 0.1, 0.2])
    monkeypatch.setattr(Scorer, "quick", lambda *_: {"findings_lift": next(lifts)})
    written = []
    generate = Method.reports
    monkeypatch.setattr(Method, "reports", lambda *a: written.append(generate(*a)) or written[-1])
    trial = Trial(number=0, name="", config=plan.base, place=Place(str(tmp_path)), tested=False)
    if interrupted:
        next(point for point in run_trial(trial, plan.corpus, {}) if point.validation)
    *_, outcome = run_trial(trial, plan.corpus, {})
    assert (outcome.epoch, len(written)) == (1, 3 + interrupted)
    assert REPORTS.require(trial.place).val == written[0] != written[2]
