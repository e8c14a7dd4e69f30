"""`image_f1` and `text_f1`, from a trial to its table."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

from medcycle.harness.plan.plan import make_plan
from medcycle.harness.plan.request import Request
from medcycle.harness.trial.outputs import fit_probe, run_halves
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.interface.method import AutoEncoder
from medcycle.model.scoring.scorer import Scorer
from tests.prepared import Setup

HALVES = ("image_f1", "text_f1")
TABLE = "\ntable: {metrics: [findings_f1, image_f1, text_f1, val/text_f1]}"


@pytest.fixture
def perfect_text(monkeypatch):
    monkeypatch.setattr(AutoEncoder, "rewrite", lambda _, reports: list(reports))


@pytest.mark.parametrize("method", ["medcycle", "kgae", "medrat"])
def test_the_halves_leave_the_model_and_its_random_numbers_alone(invented_iu, method):
    plan = make_plan(Request(data=invented_iu, preset="smoke", set=[f"method={method}"]))
    setup = Setup(plan.corpus, plan.base)
    network, _ = setup.started()
    val = plan.corpus.val
    before = [torch.get_rng_state(), *(x.clone() for x in network.state_dict().values())]
    probe = fit_probe(network, setup.data(), setup.selection)
    halves = run_halves(network, probe, setup.images_of(val), val.references, Scorer(meteor=False))
    assert np.shape(halves.probed) == np.shape(halves.rewritten) == (len(val.cases), 14)
    assert all(map(torch.equal, before, [torch.get_rng_state(), *network.state_dict().values()]))


@pytest.mark.usefixtures("perfect_text")
def test_they_are_columns_with_intervals_and_empty_for_a_model_without_halves(sweep):
    done, runs = sweep("arms: {a: {}, b: {method: r2gen_cmn}}" + TABLE)
    assert done.returncode == 0 and "Text F1" in done.stdout
    with_halves, without = pl.read_csv("runs/tables/mine.csv").head(2).iter_rows(named=True)
    for column in ("text_f1", "val/text_f1"):
        assert (with_halves[column], with_halves[f"{column}_high"]) == (1, 1)
    assert with_halves["image_f1_low"] <= with_halves["image_f1"] <= with_halves["image_f1_high"]
    assert (without["image_f1"], without["text_f1"]) == (None, None)
    assert {f"val/{name}" for name in HALVES} <= runs["mine"]["a-seed0"].data.metrics.keys()
    assert Checkpoint.load(Path("runs/sweeps/mine/trials/0000/checkpoint")).probe


@pytest.mark.usefixtures("perfect_text", "no_tables")
def test_another_labelling_leaves_out_the_text_f1_that_it_cannot_check(
    sweep, cli, runs_in, monkeypatch
):
    monkeypatch.setattr("medcycle.harness.scoring.evaluate.publish_tables", lambda *_: None)
    monkeypatch.setattr("medcycle.harness.scoring.evaluate.score_all_controls", lambda *_: [])
    sweep("arms: {a: {}}")
    cli("evaluate", "mine", "--name", "same", "--protocol", "paper")
    cli("evaluate", "mine", "--name", "other", "--uncertain", "positive")
    for name, expected in {"same": HALVES, "other": HALVES[:1]}.items():
        metrics = runs_in(Path("runs"))[1][name]["a-seed0"].data.metrics
        assert tuple(half for half in HALVES if f"test/iu_xray/{half}" in metrics) == expected


@pytest.mark.usefixtures("no_tables")
def test_a_half_is_an_objective_only_where_every_trial_has_it(sweep):
    search = "search: {train.learning_rate: {low: 0.001, high: 0.01}}\nobjective: text_f1\n"
    done, _ = sweep(search + "set: {method: compose}")
    assert done.returncode == 2 and "text_f1 needs MedCycle" in done.stderr
    done, runs = sweep(search + "trials: 1\nfinalists: 0")
    assert done.returncode == 0
    assert any("chosen/val/text_f1" in run.data.metrics for run in runs["mine"].values())
