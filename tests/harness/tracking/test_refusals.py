"""MLflow's own client against a server of ours, on loopback, that always says the same."""

import pytest
from mlflow import MlflowClient

from medcycle.harness.tracking import background
from medcycle.results import store
from tests.servers import answering

PAGE = "<html><style>p {}</style><body><h1>%s</h1></body></html>"


@pytest.fixture(autouse=True)
def no_patience(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setattr(background, "WAIT_SECONDS", 0)


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (405, PAGE % "Method Not Allowed", "Method Not Allowed"),
        (413, PAGE % "Request Entity Too Large", "Too Large"),
        (422, '{"detail": "A tag is too long"}', "A tag is too long"),
        (200, PAGE % "Sign in to continue", "Sign in to continue"),
    ],
)
def test_a_lasting_refusal_is_quoted_and_not_waited_for(status, body, said):
    with answering(status, body) as uri, pytest.raises(background.StoreRefuses) as refusal:
        background.with_retries(lambda: MlflowClient(uri).set_tag("a" * 32, "key", "value"))
    assert said in str(refusal.value) and "<h1>" not in str(refusal.value)


@pytest.mark.parametrize("status", [429, 500, 502, 503])
def test_an_outage_is_waited_for(status):
    with answering(status, PAGE % "Later") as uri, pytest.raises(background.StoreAway):
        background.with_retries(lambda: MlflowClient(uri).get_experiment_by_name(store.EXPERIMENT))
