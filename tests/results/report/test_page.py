import pytest

from medcycle.results import store
from medcycle.results.recorded.sweeps import choose_sweeps
from medcycle.results.report.page import build_page
from medcycle.results.tables.measurements import Measurements
from tests.invented_runs import InventedStore


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize("test_set", ["phantom", "iu_xray"])
def test_the_test_set_decides_what_is_patient_data(test_set, allowed, monkeypatch):
    monkeypatch.setattr("medcycle.results.report.page.sweep_plots", lambda _: [])
    runs = InventedStore({test_set: 12})
    runs.trial(runs.sweep("s", {"a": {}}, tags={store.SYNTHETIC: "true"}), "a", 0.5)
    page, sensitive = build_page([Measurements(*choose_sweeps(runs))], None, patient_data=allowed)
    assert sensitive == ("holds patient data" in page) == (allowed and test_set == "iu_xray")
    assert ("Best: case" in page) == (allowed or test_set == "phantom")


def test_the_cases_are_the_winners(runs):
    sweep = runs.sweep("s", {"a": {}, "b": {}})
    runs.trial(sweep, "a", 0.2)
    runs.trial(sweep, "b", 0.8)
    sweeps = [Measurements(one) for one in choose_sweeps(runs)]
    page, _ = build_page(sweeps, lambda _: None, patient_data=True)
    assert "Cases of b-seed0" in page and "Cases of a-" not in page
