import numpy as np
import polars as pl

from benchmarks.search.record import plan_for
from benchmarks.search.replay import CHOSEN, Way, epochs_to_match, search
from benchmarks.search.surrogate import Surrogate
from medcycle.results.tables.search import Dimension


def test_the_replay_finds_a_known_optimum_and_counts_the_epochs_that_asha_saves(
    tmp_path, invented_iu
):
    plan = plan_for("phantom", invented_iu)
    ranges = {name: Dimension(x.model_dump()) for name, x in plan.space.search.items()}
    generator = np.random.default_rng(0)
    rows = []
    for dropout in np.linspace(0.5, 1, 15):
        for seed in range(3):
            curve = dropout * np.linspace(0.5, 1, 8) + generator.normal(0, 0.02, 8)
            settings = plan.ranges["search"].first | {"decoder.local_dropout": dropout}
            rows.append(
                settings | {"seed": seed} | {f"epoch_{n}": x for n, x in enumerate(curve, 1)}
            )
    pl.DataFrame(rows).write_csv(tmp_path / "curves.csv")
    surrogate = Surrogate(tmp_path / "curves.csv", ranges)
    assert 0.015 < surrogate.noise < 0.025 and surrogate.explained > 0.9
    whole, halved = (
        search(plan, Way("random", asha, trials=12), surrogate, 1, 0) for asha in ({}, CHOSEN)
    )
    assert whole[-1, 0] == 96 > 1.2 * halved[-1, 0]
    assert min(whole[-1, 1], halved[-1, 1]) > 0.82


def test_the_epochs_to_match_a_score():
    curve = np.array([[10, 0.1], [20, 0.3], [40, 0.2]])
    assert epochs_to_match(curve, 0.2) == 15 and np.isnan(epochs_to_match(curve, 0.4))
