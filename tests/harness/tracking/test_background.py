"""A store that is away."""

import subprocess
import sys
from pathlib import Path
from threading import current_thread, main_thread
from unittest.mock import Mock

import pytest
import requests
from mlflow import MlflowClient, MlflowException

from medcycle.harness.tracking import background

pytestmark = pytest.mark.usefixtures("no_tables")
ARMS = """
set: {train.batch_size: 8, train.epochs: 2, train.log_every: 1}
arms: {a: {}, b: {loss.cm: 1}}
"""


def test_a_store_that_drops_calls_and_loses_answers_costs_no_metric(sweep, runs_in, monkeypatch):
    expected = sweep(ARMS, out="calm")[1]["mine"]
    monkeypatch.setattr(background, "LONGEST_PAUSE", 0.001)
    seen = set()

    def flaky(name):
        call = getattr(MlflowClient, name)

        def sometimes(client, *arguments, **options):
            request = (
                name,
                options.get("run_name"),
                len(options.get("metrics", ())),
                *arguments[:1],
            )
            result = call(client, *arguments, **options)
            if request not in seen and current_thread() is not main_thread():
                seen.add(request)
                raise requests.ConnectionError("the answer was lost")
            return result

        monkeypatch.setattr(MlflowClient, name, sometimes)

    for name in ("create_run", "log_batch", "log_artifact", "set_terminated"):
        flaky(name)
    done, sweeps = sweep(ARMS)
    assert (done.returncode, len(seen) > 10, "will be caught up" in done.stderr) == (0, True, True)
    client = runs_in(Path.cwd() / "runs")[0]
    for name in ("a-seed0", "b-seed0"):
        run = sweeps["mine"][name]
        scores = {k: v for k, v in run.data.metrics.items() if not k.startswith("system/")}
        assert (run.info.status, len(scores) > 100) == ("FINISHED", True)
        assert scores.items() <= expected[name].data.metrics.items()
        for metric, count in {"loss/ae": 4, "val/bleu_1": 2, "test/iu_xray/bleu_1": 1}.items():
            assert len(client.get_metric_history(run.info.run_id, metric)) == count


def test_a_store_that_stays_away_ends_the_wait_and_a_refusal_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(background, "WAIT_SECONDS", 0)
    away = background.Writer()
    away.add(Mock(side_effect=requests.ConnectionError("refused")))
    with pytest.raises(ConnectionError, match="still away"):
        away.finish()
    assert not background.store_is_away(MlflowException.invalid_parameter_value("no"))


def test_an_abandoned_task_does_not_abort_the_process_as_it_exits():
    script = """
import threading, torch
from medcycle.harness.tracking.background import Writer
begun = threading.Event()
def work():
    while True:
        torch.ones(200, 200) @ torch.ones(200, 200)
        begun.set()
writer = Writer()
writer.add(work)
begun.wait()
assert not writer.abandon(0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
