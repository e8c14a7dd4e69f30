import re

import numpy as np
import pytest

from medcycle.results.recorded.sweeps import all_sweeps
from medcycle.results.tables.ablation import DETECTABLE, Ablation, ablation_of
from medcycle.results.tables.measurements import Measurements
from medcycle.results.tables.summary import summary
from tests.invented_runs import InventedStore

TICKS = {"loss.cm": "L_cm", "loss.adv": "L_adv"}
ARMS = {"full": {}, "no_cm": {"loss.cm": 0.0}, "no_adv": {"loss.adv": 0.0}}


def ablation(*skills):
    runs = InventedStore({"iu_xray": 200})
    sweep = runs.sweep("s", ARMS, seeds=len(skills[0]), ticks=TICKS)
    for arm, of_seeds in zip(ARMS, skills, strict=True):
        for seed, skill in enumerate(of_seeds):
            runs.trial(sweep, arm, skill or 0, seed=seed, status="FINISHED" if skill else "FAILED")
    return runs


def said(runs):
    return summary(Measurements(all_sweeps(runs)[0]))


@pytest.mark.parametrize(
    ("arms", "expected"),
    [
        (ARMS, Ablation("full", {"no_cm": "L_cm", "no_adv": "L_adv"})),
        ({"a": {"loss.adv": 0, "loss.cm": 0}, "b": {}}, Ablation("b", {"a": "L_cm and L_adv"})),
        ({"a": {}, "b": {"loss.cm": 0.5}}, None),
        ({"a": {}, "b": {"loss.cm": 0, "train.epochs": 7}}, None),
        ({"a": {"loss.adv": 0}, "b": {"loss.cm": 0}}, None),
        ({"a": {}, "b": {}}, None),
        ({"a": {}}, None),
    ],
)
def test_an_ablation_only_turns_ticks_off(runs, arms, expected):
    runs.sweep("s", arms, ticks=TICKS)
    assert ablation_of(all_sweeps(runs)[0]) == expected


def test_each_removal_is_told_with_the_tables_own_test(tables_of):
    runs = ablation([0.6] * 3, [0.1] * 3, [0.95] * 3)
    lift = {d.arm: d for d in tables_of(runs)["s"].differences if d.metric == "findings_lift"}
    cm, adv = lift["no_cm"], lift["no_adv"]
    text = said(runs)
    assert text.startswith("The full model's test Lift is ") and " won" not in text
    assert f"L_cm lowers it by {-cm.difference:.3f} ({-cm.high:.3f} to {-cm.low:.3f})." in text
    assert f"L_adv raises it by {adv.difference:.3f} ({adv.low:.3f} to {adv.high:.3f})." in text
    assert "In Findings F1 the full model beats" in text
    assert text.endswith("no_adv was best on validation, so it is the sweep's model.")


@pytest.mark.parametrize(
    ("no_adv", "remedy"), [([0.2, 0.6, 1], "seeds"), ([0.6] * 12, "test cases")]
)
def test_an_undecided_removal_says_what_could_be_seen_and_what_would_help(no_adv, remedy):
    same = len(no_adv)
    text = said(ablation([0.6] * same, [0.05] * same, no_adv))
    found = re.search(r"L_adv shows no effect: the change is \S+ \((\S+) to (\S+)\), and one", text)
    low, high = map(float, found.groups())
    seen = float(re.search(r"one of (\S+) would probably", text)[1])
    assert low < 0 < high and seen == pytest.approx(DETECTABLE * (high - low) / 2, abs=0.002)
    assert f"More {remedy} would help most with L_adv." in text


def test_an_effect_of_the_stated_size_is_found_four_times_in_five():
    estimates = np.random.default_rng(0).normal(DETECTABLE * 1.96, 1, 20_000)
    assert (estimates > 1.96).mean() == pytest.approx(0.8, abs=0.01)


def test_one_seed_shows_no_effect_and_earns_no_star(tables_of):
    runs = ablation([0.9], [0.1], [0.9])
    text = said(runs)
    assert re.search(r"It changes by -0\.\d+ \(\S+ to \S+\) without L_cm and ", text)
    assert "No effect is shown yet" in text and "lowers" not in text
    rows = tables_of(runs)["s"].rows
    assert not any(cell.separated for row in rows for cell in row.cells.values() if cell)


def test_failed_trials_are_no_effect():
    assert "Removing L_adv could not be tested." in said(ablation([0.9] * 2, [0.1] * 2, [None] * 2))
    text = said(ablation([None], [0.1], [0.5]))
    assert text.startswith("The full model has no test score, so no removal was tested.")
