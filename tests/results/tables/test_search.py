import numpy as np
import pytest

from medcycle.results.recorded.sweeps import choose_sweeps
from medcycle.results.tables.measurements import Measurements
from medcycle.results.tables.search import order_p_value
from medcycle.results.tables.summary import summary
from medcycle.results.tables.winner import winner_yaml
from tests.invented_runs import InventedStore


@pytest.mark.parametrize(
    ("baseline", "opening"),
    [
        (0.1, "Tuning helped: trial-3 differs from baseline by +0."),
        (0.88, "No gain was shown: trial-3 differs from baseline by "),
        (0.95, "No gain was shown: no finalist beat the starting values on validation. baseline"),
    ],
)
def test_the_first_sentence_says_whether_tuning_helped(baseline, opening):
    runs = InventedStore({"iu_xray": 300})
    runs.search("s", 40, {3: 0.9, 5: 0.5}, baseline=baseline, seeds=2)
    (sweep,) = choose_sweeps(runs)
    said = summary(Measurements(sweep))
    assert said.startswith(opening) and " won" not in said
    assert "Of the settings, loss.cm mattered." in said
    assert ("loss.cm: 3\n" in winner_yaml(sweep, "search")) == (baseline > 0.9)


def test_a_best_value_at_the_end_of_its_range_is_named(runs):
    runs.search("s", 14, {})
    for run in runs.records[1:]:
        run.metrics["chosen/val/findings_lift"] = float(run.params["loss.cm"])
    said = summary(Measurements(*choose_sweeps(runs)))
    assert "at an end of a range: loss.cm at the top" in said


@pytest.mark.parametrize("is_choice", [False, True])
def test_a_setting_that_does_nothing_is_seldom_said_to_matter(is_choice):
    generator = np.random.default_rng(0)
    draws = (generator.random(20).round(1 - is_choice) for _ in range(1000))
    assert 0.03 < np.mean([order_p_value(x, is_choice=is_choice) < 0.05 for x in draws]) < 0.07


def test_an_optimum_inside_the_range_matters():
    places = sorted(np.linspace(0, 1, 20), key=lambda x: abs(x - 0.5))
    assert order_p_value(places, is_choice=False) < 1e-4
    assert order_p_value([0.5] * 20, is_choice=False) == 1
