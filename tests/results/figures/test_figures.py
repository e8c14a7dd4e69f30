import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medcycle.results.figures.arms import sweep_plots
from medcycle.results.figures.search import NOT_DRAWN, Dimension, importances
from medcycle.results.recorded.sweeps import choose_sweeps
from medcycle.results.tables.measurements import Measurements


def plots_of(runs):
    plots = sweep_plots(Measurements(choose_sweeps(runs)[0]))
    return {plot.stem.split(".")[1]: plot.figure for plot in plots}


def test_a_search_has_its_figures_and_finds_the_setting_that_matters(runs):
    runs.search("s", 40, {})
    plots = plots_of(runs)
    assert list(plots) == ["settings", "history", "importance", "parallel", "pareto", "losses"]
    assert plots["importance"].axes[0].get_yticklabels()[0].get_text() == "loss.cm"
    finished, best, stopped, winner = plots["history"].axes[0].lines
    assert list(winner.get_ydata()) == [max(finished.get_ydata())]
    assert list(stopped.get_xdata()) == list(range(4, 40, 5))
    assert list(best.get_ydata()) == list(np.maximum.accumulate(finished.get_ydata()))


def test_each_setting_is_drawn_with_the_stopped_trials_the_baseline_and_the_winner(runs):
    runs.search("s", 10, {3: 0.9}, baseline=0.5, seeds=2)
    (axes, *_) = plots_of(runs)["settings"].axes
    assert [len(line.get_xdata()) for line in axes.lines] == [2, 8, 2, 1]
    assert list(axes.lines[2].get_xydata()[0]) == pytest.approx(
        [np.log(10) / np.log(10 / 0.3), 0.5]
    )


def test_trials_are_drawn_by_their_names_and_a_lone_one_not_at_all(runs):
    runs.search("s", 3, {})
    for run in runs.records[1:]:
        run.tags["medcycle.trial"] = str(2 * int(run.tags["medcycle.trial"]) + 1)
    assert list(plots_of(runs)["history"].axes[0].lines[0].get_xdata()) == [0, 1, 2]
    del runs.records[2:]
    assert list(plots_of(runs)) == ["losses"]


def test_importance_is_not_guessed_from_few_trials_or_equal_scores():
    dimensions, places = {"x": Dimension({"low": 0, "high": 1})}, np.linspace(0, 1, 20)[:, None]
    assert importances(dimensions, places[:5], places[:5, 0]) == {}
    assert importances(dimensions, places, np.zeros(20)) == {}


@pytest.mark.parametrize(
    ("bounds", "value", "place"),
    [
        ({"low": 0.01, "high": 100, "log": True}, 1, 0.5),
        ({"low": 2, "high": 6, "choices": None}, 3, 0.25),
        ({"choices": [True, False]}, False, 0.75),
        ({"choices": [0, 1]}, 1.0, 0.75),
        ({"low": 0, "high": 1}, None, NOT_DRAWN),
    ],
)
def test_a_settings_place_on_its_axis(bounds, value, place):
    assert Dimension(bounds).place(value) == pytest.approx(place)


def test_figure_2_has_a_curve_for_each_method_and_their_margin(runs):
    arms = {f"_{m}${x}": {"method": m, "pairs.share": x} for m in "ab" for x in (1, 0, 0.2)}
    sweep = runs.sweep("s", arms)
    scores = [
        runs.trial(sweep, arm, i / 6).metrics["test/iu_xray/bleu_4"] for i, arm in enumerate(arms)
    ]
    figure = plots_of(runs)["pairs"]
    curve = figure.axes[0].lines[0].get_xydata().tolist()
    assert curve == [[0, scores[1]], [20, scores[2]], [100, scores[0]]]
    assert figure.axes[3].lines[0].get_ydata()[0] == scores[1] - scores[4]
    assert len(plots_of(runs)["losses"].legends[0].texts) == len(arms)


@settings(max_examples=15)
@given(st.lists(st.sampled_from([0.25, 0.75, NOT_DRAWN]), min_size=24, max_size=24))
def test_importance_copes_with_rare_and_constant_settings(places):
    dimensions = {"x": Dimension({"low": 0, "high": 1}), "c": Dimension({"choices": ["a", "b"]})}
    shares = importances(dimensions, np.reshape(places, (12, 2)), np.arange(12.0) // 5)
    assert all(0 <= share <= 1 for share in shares.values())
