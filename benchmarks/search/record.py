"""Records the learning curves of whole trials, which `benchmarks.search.replay` is fitted to.

    python -m benchmarks.search.record phantom
    python -m benchmarks.search.record iu_xray --data DIR

The settings are spread over the ranges of `--space hyperparameters`. Each row of the table holds a
trial's settings, its seed, and its validation lift after each epoch. No test split is read.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import torch
from scipy.stats import qmc

from medcycle.harness.plan.plan import Plan, make_plan
from medcycle.harness.plan.request import Request
from medcycle.model.data.prepare import evaluation_inputs, prepare, training_vocabulary
from medcycle.model.methods import build_network
from medcycle.model.networks.pretrained import weights_file
from medcycle.model.scoring.scorer import Conventions, Scorer
from medcycle.model.training.loop_state import LoopState

HERE = Path(__file__).parent
RECIPES = {"phantom": "paper_cycled", "iu_xray": "small_data"}
POINTS = 55
SEEDS = 5
REPEATED = 5  # points that get three more seeds. The paper's values get all five


def plan_for(name: str, data: Path | None = None) -> Plan:
    preset = str(HERE / f"{name}.yaml")
    return make_plan(
        Request(space="hyperparameters", preset=preset, recipe=RECIPES[name], data=data)
    )


def design(plan: Plan) -> Iterator[dict[str, float]]:
    """Yields each trial's settings and seed: the paper's values, then a Latin hypercube."""
    (ranges,) = plan.ranges.values()
    yield from ({**ranges.first, "seed": seed} for seed in range(SEEDS))
    for number, shares in enumerate(qmc.LatinHypercube(len(ranges.searched), rng=0).random(POINTS)):
        point = {}
        for (name, bounds), share in zip(ranges.searched.items(), shares, strict=True):
            low, high = bounds.extremes
            value = low * (high / low) ** share if bounds.log else low + (high - low) * share
            point[name] = float(f"{value:.3g}")
        for repeat in range(4 if number < REPEATED else 1):
            yield {**point, "seed": (number + repeat) % SEEDS}


def curve(plan: Plan, changes: dict[str, float], scorer: Scorer) -> list[float]:
    """Trains one trial, and returns its validation lift after each epoch."""
    config = plan.config(changes)
    selection = plan.selection(config)
    val = plan.corpus.val
    images = evaluation_inputs(val, config.image, plan.cache)
    torch.manual_seed(config.seed)
    network = build_network(config, training_vocabulary(selection, config))
    prepared = network.prepare(prepare(selection, config, network.needs(selection)))
    if weights := weights_file(config.image):
        network.load_pretrained(weights)

    def validate() -> dict[str, float]:
        return scorer.quick(network.reports(images), val.references)

    points = network.learn(prepared, validate, LoopState())
    return [point.validation["findings_lift"] for point in points if point.validation]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    plan = plan_for(arguments.name, arguments.data)
    rows = []
    with Scorer(Conventions()) as scorer:
        for changes in design(plan):
            lifts = np.round(curve(plan, changes, scorer), 3)
            rows.append(changes | {f"epoch_{n}": lift for n, lift in enumerate(lifts, 1)})
            pl.DataFrame(rows).write_csv(HERE / f"{arguments.name}.csv")


if __name__ == "__main__":
    main()
