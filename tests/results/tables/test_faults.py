import pytest

from medcycle.results import store
from medcycle.results.tables.table import Column, emphasis

SOUND = {"normal_recall": 0.7, "contradiction_share": 0.019, "prior_share": 0}
SOUND |= {"placeholder_share": 0, "broken_share": 0}


def add(runs, sweep, arm, seed=0, prefix="test/iu_xray/", tags=None, **metrics):
    run = runs.trial(sweep, arm, 0.5, seed=seed, tags=tags)
    run.metrics.update({prefix + name: value for name, value in (SOUND | metrics).items()})
    return run


def notes(table):
    return [note for note in table.notes if "Poor reports" in note]


def test_one_note_names_the_rows_whose_mean_is_bad(runs, tables_of):
    sweep = runs.sweep("s", {"a": {}, "b": {}, "c": {}}, metrics=["bleu_4", "broken_share"])
    for seed, (low, high) in enumerate([(0, 0.01), (0.03, 0.03)]):
        add(runs, sweep, "a", seed, broken_share=low)
        add(runs, sweep, "b", seed, broken_share=high, prior_share=0.25)
        add(runs, sweep, "c", seed, broken_share=0.019, normal_recall=0.5)
    table = tables_of(runs)["s"]
    assert notes(table) == [
        "Poor reports: b (25% citing a prior study, 2% broken); c (normal recall 0.500)."
    ]
    assert emphasis(table, Column("iu_xray", "broken_share")) == ({0}, {2})


@pytest.mark.parametrize("recorded", [True, False])
def test_sound_runs_and_those_that_lack_the_metrics_get_no_note(runs, tables_of, recorded):
    run = add(runs, runs.sweep("s", {"a": {}}), "a")
    for name in () if recorded else SOUND:
        del run.metrics[f"test/iu_xray/{name}"]
    assert notes(tables_of(runs)["s"]) == []


def test_a_table_of_validation_scores_warns_too_and_stays_brief(runs, tables_of):
    runs.cases = {}
    sweep = runs.sweep("s", {arm: {} for arm in "abcdefg"})
    for arm in "abcdefg":
        add(runs, sweep, arm, prefix=store.CHOSEN, tags={store.ROLE: "search"}, broken_share=1)
    named = "; ".join(f"{arm} (100% broken)" for arm in "abcde")
    assert notes(tables_of(runs)["s"]) == [f"Poor reports: {named}; and 2 more."]


def test_a_searchs_ranking_names_its_poor_trials(runs, tables_of):
    runs.search("s", 3, {})
    (trial,) = (run for run in runs.records if run.name == "trial-1")
    trial.metrics[store.CHOSEN + "placeholder_share"] = 0.19
    assert notes(tables_of(runs)["s"]) == ["Poor reports: trial-1 (19% with placeholders)."]
