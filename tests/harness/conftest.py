import shutil
from pathlib import Path

import pytest
from mlflow import MlflowClient

from medcycle.harness.sweep import workers
from medcycle.harness.tracking.client import Tracker
from medcycle.harness.tracking.sweep_runs import SweepRuns
from medcycle.harness.trial import run as trial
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
def empty_database(tmp_path_factory):
    """MLflow takes seconds to make its schema."""
    file = tmp_path_factory.mktemp("schema") / "mlflow.db"
    MlflowClient(f"sqlite:///{file}").search_experiments()
    return file


@pytest.fixture
def sweep(cli, invented_iu, monkeypatch, runs_in, empty_database, capsys):
    """Runs a space's text in this process, without Ray. Gives the result and the runs."""
    monkeypatch.setattr(workers, "run_on_ray", workers.run_here)
    monkeypatch.setattr("medcycle.harness.sweep.scheduler.PAUSES", (0, 0))

    def run(space, *flags, out="runs"):
        Path("mine.yaml").write_text(space)
        given = ["--data", invented_iu, "--preset", "smoke", "--out", out, *flags]
        if not Path(out).exists():
            Path(out).mkdir()
            shutil.copy(empty_database, out)
        try:
            done = cli("sweep", "--space", "mine.yaml", *given)
        finally:
            capsys.readouterr()
        return done, runs_in(Path.cwd() / out)[1]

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


@pytest.fixture
def steps(monkeypatch):
    """Lists each (seed, step) that is trained. `steps.before(count, action)` acts before one."""

    class Steps(list):
        def before(self, count, action):
            actions[count] = action

    trained, actions, train = Steps(), {}, method.train

    def watched(network, streams, config, *rest):
        for progress in train(network, streams, config, *rest):
            actions.pop(len(trained) + 1, lambda: None)()
            trained.append((config.seed, progress.step))
            yield progress

    monkeypatch.setattr(method, "train", watched)
    return trained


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
