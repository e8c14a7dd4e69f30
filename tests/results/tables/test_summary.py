import json

import pytest

from medcycle.results import store
from medcycle.results.recorded.sweeps import all_sweeps
from medcycle.results.tables.measurements import Measurements
from medcycle.results.tables.summary import summary
from tests.invented_runs import InventedStore

ARMS = {"a": {}, "b": {"loss.cm": 0.5}}


def said(runs):
    return summary(Measurements(all_sweeps(runs)[0]))


def two_arms(runs, a, b, **details):
    sweep = runs.sweep("s", ARMS, seeds=len(a), **details)
    trials = {
        arm: [runs.trial(sweep, arm, skill, seed=seed) for seed, skill in enumerate(skills)]
        for arm, skills in (("a", a), ("b", b))
    }
    return sweep, trials


def test_the_best_mean_wins_and_not_the_best_seed(runs, tables_of):
    two_arms(runs, [0.9, 0.3], [0.7, 0.7])
    table = tables_of(runs)["s"]
    lift = next(c for column, c in table.rows[1].cells.items() if column.metric == "findings_lift")
    assert table.winner == "b"
    assert said(runs) == (
        "b won (validation Lift 0.700; runner-up a: 0.600), with loss.cm=0.5. "
        "Its reports are poor: normal recall 0.667. "
        f"Its test Lift is {lift.mean:.3f} (95% interval {lift.interval[0]:.3f} to "
        f"{lift.interval[1]:.3f}) on IU X-ray, as the mean of 2 seeds. "
        "In Findings F1 it beats shuffled images."
    )


def test_test_scores_have_no_say(runs):
    _, trials = two_arms(runs, [0.9], [0.2])
    trials["b"][0].metrics[store.CHOSEN + "findings_lift"] = 0.95
    assert said(runs).startswith("b won") and "from a single seed" in said(runs)


def test_a_tie_and_a_higher_score_with_defects_are_explained(runs):
    _, trials = two_arms(runs, [0.5], [0.5], defect_limit=0.05)
    assert "; narrowly ahead of " in said(runs)  # in BLEU-4
    trials["b"][0].metrics.update(
        {store.CHOSEN + "findings_lift": 0.8, store.CHOSEN + "broken_share": 0.3}
    )
    assert said(runs).startswith("a won (validation Lift 0.500; b has 0.800, but too many defect")


@pytest.mark.parametrize(
    ("skill", "interval", "words"),
    [
        (0.9, [0.1, 0.2], "it beats shuffled images and a random training report."),
        (0.6, [0.98, 0.99], "it beats shuffled images; it loses to a random training report."),
        (0, [0, 1], "it beats no control; it is not clearly different from"),
    ],
)
def test_the_controls_are_named_by_how_it_fares(skill, interval, words):
    runs = InventedStore({"iu_xray": 200})
    sweep = runs.sweep("s", {"a": {}})
    runs.trial(sweep, "a", skill)
    controls = {"random": {"intervals": {"findings_f1": interval}}}
    runs.files[sweep.id, store.controls_file("iu_xray")] = json.dumps(controls).encode()
    assert said(runs).startswith("a reached validation Lift") and words in said(runs)


@pytest.mark.parametrize("objective", ["bleu_4", "findings_lift"])
@pytest.mark.parametrize("bleu", [(6e-11, 5e-11), (5e-11, 2e-6), (0.25, 0.25)])
def test_scores_that_differ_only_by_smoothing_give_no_winner(runs, tables_of, objective, bleu):
    _, trials = two_arms(runs, [0], [0], objective=objective)
    for (run,), score in zip(trials.values(), bleu, strict=True):
        run.metrics[store.CHOSEN + "bleu_4"] = score
    assert said(runs).startswith("Nothing won: a, b are level (validation ")
    assert tables_of(runs)["s"].winner == ""


@pytest.mark.parametrize(("skills", "winner"), [((0.9, 0.2), "a"), ((0.2, 0.9), "b")])
def test_the_shuffled_control_is_the_winners(runs, tables_of, skills, winner):
    _, trials = two_arms(runs, skills[:1], skills[1:])
    shuffled = tables_of(runs)["s"].rows[-1]
    assert shuffled.name == f"{winner}, shuffled images"
    assert {run for cell in shuffled.cells.values() for run in cell.runs} == set(trials[winner])


def test_a_search_is_won_by_a_finalist_with_its_drawn_settings(runs):
    runs.search("s", 6, {1: 0.7, 3: 0.5})
    assert said(runs).startswith("trial-1 won (validation Lift 0.700; runner-up trial-3: 0.500)")
    assert "with loss.cm=5.196, loss.cyc=2.747 and decoder.trained_on=encoded." in said(runs)


def test_a_search_without_finalists_gives_no_test_score(runs):
    runs.search("s", 6, {})
    assert said(runs).startswith("trial-3 won") and "not scored on a test set" in said(runs)


def test_a_sweep_that_is_unfinished_or_empty_says_so(runs):
    sweep = runs.sweep("s", ARMS, status="KILLED")
    runs.trial(sweep, "a", 0.5, status="FAILED")
    assert said(runs).startswith("The sweep is incomplete. Nothing won")


def test_a_row_that_lacks_a_seed_cannot_win(runs):
    two_arms(runs, [0.5, 0.5], [0.9])
    assert said(runs).startswith("a won, as no other row is complete")


def test_the_shuffled_rows_note_gives_what_lift_subtracts(runs, tables_of):
    two_arms(runs, [0.9], [0.2])
    full, *_, shuffled = tables_of(runs)["s"].rows
    scores = {column.metric: cell.mean for column, cell in full.cells.items()}
    level = float(shuffled.notes[0].split()[-1].rstrip("."))
    assert scores["findings_f1"] - level == pytest.approx(scores["findings_lift"], abs=5e-4)


def test_failed_trials_are_counted(runs):
    sweep = runs.sweep("s", ARMS)
    runs.trial(sweep, "a", 0.5)
    runs.trial(sweep, "b", 0.5, status="FAILED")
    assert said(runs).endswith(" 1 of the 2 trials failed.")


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("seed=101", ""),
        ("seed=101, loss.ae=0", "loss.ae=0"),
        ("options.seed=3, seed=101, loss.ae=0", "options.seed=3, loss.ae=0"),
    ],
)
def test_the_first_seed_is_not_called_a_setting_of_every_run(runs, tables_of, given, shown):
    sweep, _ = two_arms(runs, [0.9, 0.3], [0.7, 0.7])
    sweep.tags[store.CHANGES] = given
    assert f"with loss.cm=0.5{f' (and for every row {shown})' if shown else ''}. " in said(runs)
    provenance = tables_of(runs)["s"].provenance
    assert "seed=101" not in provenance and shown in provenance and "Seeds 0, 1." in provenance
