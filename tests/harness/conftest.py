import pytest
from mlflow import MlflowClient

from medcycle.results import store


@pytest.fixture(scope="session")
def runs_in():
    """The MLflow client of an --out folder, and its runs as {sweep: {run name: run}}."""

    def read(out, database="mlflow.db"):
        client, sweeps = MlflowClient(f"sqlite:///{out / database}"), {}
        for run in store.find_runs(client, ""):
            sweeps.setdefault(run.data.tags.get(store.SWEEP), {})[run.info.run_name] = run
        return client, sweeps

    return read
