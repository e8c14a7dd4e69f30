"""Trials that wait for others."""

import errno
from unittest.mock import Mock

import pytest

from medcycle.results import store

pytestmark = pytest.mark.usefixtures("no_tables")


@pytest.mark.usefixtures("fake_trials")
def test_finalists_wait_for_a_search_trial_that_resume_may_yet_finish(sweep, steps, monkeypatch):
    monkeypatch.setattr("medcycle.harness.sweep.scheduler.PAUSES", ())
    space = "trials: 2\nfinalists: 1\nsearch: {loss.cm: {low: 1, high: 5}}"
    steps.before(1, Mock(side_effect=OSError(errno.EIO, "Input/output error")))
    assert set(sweep(space)[1]["mine"]) == {"mine", "trial-0", "trial-1", "baseline-seed1"}
    done, sweeps = sweep(space, "--resume")
    assert (done.returncode, len(sweeps["mine"])) == (0, 1 + 4)


def test_an_arm_goes_on_from_anothers_checkpoint_or_fails_with_it(sweep, steps, poison):
    poison(lambda config: config.seed == 1)
    space = "seeds: 2\narms: {a: {}, b: {start_from: a, pairs.share: 0.5, pairs.epochs: 1}}"
    _, sweeps = sweep(space)
    assert steps == [(0, 1), (0, 1)]
    assert "loss/cm" not in sweeps["mine"]["b-seed0"].data.metrics
    assert "starts from a-seed1, which failed" in sweeps["mine"]["b-seed1"].data.tags[store.CAUSE]
