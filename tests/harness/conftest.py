import shutil
from pathlib import Path

import pytest
from mlflow import MlflowClient

from medcycle.harness.cli import main
from medcycle.harness.plan.request import find_yaml
from medcycle.harness.sweep.driver import Driver
from medcycle.harness.tracking.client import Tracker
from medcycle.harness.tracking.sweep_runs import SweepRuns
from medcycle.harness.trial import run as trial
from medcycle.harness.trial.messages import (
    BEST,
    HISTORY,
    KEY,
    LAST,
    REPORTS,
    Outcome,
    Point,
    Reports,
)
from medcycle.model.files import write_whole
from medcycle.model.interface import method
from medcycle.results import store


@pytest.fixture(scope="session")
def runs_in():
    """The MLflow client of an --out folder, and its runs as {sweep: {run name: run}}."""

    def read(out, database="mlflow.db"):
        # MLflow keeps a store for each URI, so a relative one would be an earlier test's.
        client, sweeps = MlflowClient(f"sqlite:///{out.resolve() / database}"), {}
        for run in store.find_runs(client, ""):
            runs = sweeps.setdefault(run.data.tags.get(store.SWEEP), {})
            assert run.info.run_name not in runs, "a trial must be one run"
            runs[run.info.run_name] = run
        return client, sweeps

    return read


@pytest.fixture(scope="session")
def quick_preset(tmp_path_factory):
    """Preset smoke without the linear control, which takes longer than a trial."""
    file = tmp_path_factory.mktemp("presets") / "quick.yaml"
    file.write_text(find_yaml("preset", "smoke").read_text() + "score.linear_control: false\n")
    return file


@pytest.fixture(scope="session")
def run_for_a_module(empty_database):
    """Runs a command as `cli` and `sweep` do, for a store that several tests share."""

    def run(*arguments):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="0"):
            patch.setattr(Driver, "run_on_ray", Driver.run_here)
            patch.setattr("signal.signal", lambda *_: None)
            patch.setattr(shutil, "which", lambda _: None)
            main([str(argument) for argument in arguments])

    return run


@pytest.fixture
def sweep(cli, invented_iu, monkeypatch, runs_in, quick_preset, capsys):
    """Runs a space's text in this process, without Ray. Gives the result and the runs."""
    monkeypatch.setattr(Driver, "run_on_ray", Driver.run_here)
    monkeypatch.setattr("medcycle.harness.sweep.scheduler.PAUSES", (0, 0))

    def run(space, *flags, out="runs"):
        Path("mine.yaml").write_text(space)
        given = ["--data", invented_iu, "--preset", quick_preset, "--out", out, *flags]
        try:
            done = cli("sweep", "--space", "mine.yaml", *given)
        finally:
            capsys.readouterr()
        return done, runs_in(Path(out))[1] if Path(out, "mlflow.db").exists() else {}

    return run


@pytest.fixture
def no_tables(monkeypatch):
    """For tests of the record alone: the controls and tables take longer than the trials."""
    monkeypatch.setattr("medcycle.harness.sweep.run.publish_tables", lambda *_: None)
    monkeypatch.setattr(SweepRuns, "has_controls", lambda _: True)
    monkeypatch.setattr("medcycle.harness.sweep.driver.Driver.publish_best", lambda *_: None)


@pytest.fixture
def remote_store(monkeypatch):
    """Has the store in --out count as someone else's."""
    begin = Tracker.__init__

    def remote(tracker, *arguments, **options):
        begin(tracker, *arguments, **options)
        tracker.remote = True

    monkeypatch.setattr(Tracker, "__init__", remote)


class Steps(list):
    """Lists each (seed, step) that is trained."""

    def __init__(self):
        self.actions = {}

    def before(self, count, action):
        """Has `action` called once, just before the list would reach that length."""
        self.actions[count] = action

    def note(self, seed, step):
        self.actions.pop(len(self) + 1, lambda: None)()
        self.append((seed, step))


@pytest.fixture
def steps(monkeypatch):
    trained = Steps()
    train = method.train

    def watched(network, streams, config, *rest):
        for progress in train(network, streams, config, *rest):
            trained.note(config.seed, progress.step)
            yield progress

    monkeypatch.setattr(method, "train", watched)
    return trained


@pytest.fixture
def fake_trials(monkeypatch, steps, no_tables):
    """Replaces the model with a counter, for tests of scheduling, resuming and reusing.

    A trial takes one step an epoch, and scores its `loss.cm` plus its seed. It keeps the files that
    a real one does, but writes no test reports.
    """

    def train(job, *_):
        config = job.config
        with job.place.reading(LAST) as file:
            done = int(file.read_text()) if file else 0
        history = (HISTORY.read(job.place) or [])[:done]
        scores = {"findings_lift": config.flat()["loss.cm"] + config.seed, "bleu_4": 0.0}
        for step in range(done + 1, config.train.epochs + 1):
            steps.note(config.seed, step)
            place = {"stage": "", "epoch": step, "step": step, "total_steps": config.train.epochs}
            history.append(Point(**place, time=step, losses={}, validation=scores, best=scores))
            with job.place.writing() as folder:
                for name in (BEST, LAST):
                    write_whole(folder / name, str(step))
            HISTORY.write(job.place, history)
            yield history[-1]

    def write_reports(job, corpus, *_):
        blank = [""] * len(corpus.val.cases)
        REPORTS.write(job.place, Reports(val=blank, tests={}, attended={}))
        KEY.write(job.place, job.key)
        return Outcome(epoch=1, validation=HISTORY.read(job.place)[0].validation)

    monkeypatch.setattr(trial, "_train", train)
    monkeypatch.setattr(trial, "_write_reports", write_reports)


@pytest.fixture
def poison(monkeypatch):
    """Gives NaN weights to the trials whose configuration is chosen."""

    def arm(chosen):
        build = trial.build_network

        def poisoned(config, words):
            network = build(config, words)
            if chosen(config):
                network.words.weight.data.fill_(float("nan"))
            return network

        monkeypatch.setattr(trial, "build_network", poisoned)

    return arm
