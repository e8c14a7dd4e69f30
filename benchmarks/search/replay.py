"""Replays medcycle's scheduler on a surrogate, and compares ways of searching by their cost.

    python -m benchmarks.search.replay phantom [--workers 8] [--repeats 200]

Each search is judged after several numbers of trials. Its three finalists get three seeds, and the
best of them by validation is chosen. The table gives that one's true score, and the epochs after
which it matches two references. The finalists' own epochs are the same for all, and not counted.
"""

import argparse
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import optuna
from numpy.typing import NDArray

from benchmarks.search.record import HERE, RECIPES, plan_for
from benchmarks.search.surrogate import Surrogate
from medcycle.harness.disk.record import Entry, Manifest, Record
from medcycle.harness.plan.plan import Plan
from medcycle.harness.plan.space import Asha
from medcycle.harness.sweep.optuna_study import Study
from medcycle.harness.sweep.prior import Prior
from medcycle.harness.sweep.scheduler import Scheduler, best_few
from medcycle.harness.trial.messages import Outcome, Point
from medcycle.model.config.trial import TrialConfig
from medcycle.results.tables.search import Dimension

GOAL = "findings_lift"
FINALISTS = SEEDS = 3
FINALS = 30  # drawn for each search, to average their noise away
COUNTS = (4, 6, 9, 12, 16, 20, 25, 30, 40, 50)  # of trials, after which a search is judged
SLOW = 10  # `gp` gets this many times fewer repeats


@dataclass(frozen=True)
class Way:
    """One way of searching."""

    sampler: str = "tpe"
    asha: Mapping[str, Any] = field(default_factory=dict)
    trials: int = 30
    own_seeds: bool = False  # each trial has a new one
    takes_up: bool = False  # at the end, stopped trials that have earned their rung go on


CHOSEN = {"first_share": 0.375, "reduction": 3}
WAYS = {
    "random": Way("random"),
    "tpe, rung at 1/2": Way(asha={"first_epoch": 4, "reduction": 3}),
    "tpe": Way(),
    "gp": Way("gp", trials=20),
    "tpe, rungs at 1/8 and 3/8": Way(asha={**CHOSEN, "first_share": 0.125}, trials=50),
    "tpe, rungs at 1/4 and 3/4": Way(asha={**CHOSEN, "first_share": 0.25}, trials=40),
    "tpe, rung at 3/8": Way(asha=CHOSEN),
    "gp, rung at 3/8": Way("gp", CHOSEN),
    "tpe, rung at 3/8, own seeds": Way(asha=CHOSEN, own_seeds=True),
    "tpe, rung at 3/8, taking up": Way(asha=CHOSEN, takes_up=True),
}
REFERENCES = list(WAYS)[:2]  # the second was `--space hyperparameters` at release 0403d00


class _NoRecord(Record):
    def save(self, part: Manifest | Entry) -> None:
        """Writes nothing."""


class _InMemory(Scheduler):
    """The real scheduler, without its files."""

    def _open_studies(self) -> dict[str, Study]:
        storage = optuna.storages.InMemoryStorage()
        return {arm: Study(self._plan, arm, storage, Prior()) for arm in self._plan.arms}


@dataclass(frozen=True, kw_only=True)
class _QuickPlan(Plan):
    """A plan that builds no trial's configuration, which would take most of the time."""

    fixed: TrialConfig

    def config(self, changes: Mapping[str, object]) -> TrialConfig:
        return self.fixed


def search(plan: Plan, way: Way, surrogate: Surrogate, workers: int, repeat: int) -> NDArray:
    """Replays one search. Returns the epochs and the true score after each count of trials."""
    space = {"sampler": way.sampler, "trials": way.trials, "finalists": 0}
    space["asha"] = Asha(**way.asha) if way.asha else None
    fields = {name: getattr(plan, name) for name in plan.__dataclass_fields__}
    fields["space"] = plan.space.model_copy(update=space)
    quick = _QuickPlan(**fields, fixed=replace(plan.base, seed=repeat))
    vars(quick)["ranges"] = plan.ranges
    manifest = Manifest.model_construct(seconds=0)
    scheduler = _InMemory(quick, _NoRecord(HERE / "nowhere"), manifest)
    generator = np.random.default_rng([repeat, workers])
    means: dict[str, NDArray] = {}
    curves: dict[str, NDArray] = {}  # the best score so far, by epoch
    running: list[Entry] = []
    while True:
        while len(running) < workers and (entry := scheduler.next()):
            seed = 1000 * repeat + (entry.number if way.own_seeds else 0)
            means[entry.name] = surrogate.mean_curve(entry.drawn)
            noisy = means[entry.name] + surrogate.noise_of(seed, generator)
            curves[entry.name] = np.maximum.accumulate(noisy)
            running.append(entry)
        if not running:
            break
        for entry in running:
            _train_an_epoch(scheduler, entry, curves[entry.name])
        running = [entry for entry in running if entry.state == "running"]

    entries = list(scheduler.entries.values())
    judged = []
    for count in (count for count in COUNTS if count <= way.trials):
        so_far = entries[:count]
        if way.takes_up:
            so_far = _taken_up(so_far, curves, quick.rungs(entries[0].arm), way.asha["reduction"])
        finalists = best_few(so_far, plan.ranking, FINALISTS)
        score = _chosen_score([means[entry.name] for entry in finalists], surrogate, generator)
        judged.append((sum(entry.epoch for entry in so_far), score))
    return np.array(judged)


def _train_an_epoch(scheduler: Scheduler, entry: Entry, curve: NDArray) -> None:
    epoch = entry.epoch + 1
    scores = {GOAL: float(curve[epoch - 1])}
    place = {"epoch": epoch, "stage_epoch": epoch, "step": epoch, "total_steps": len(curve)}
    scheduler.advance(entry, Point(stage="", **place, time=0, losses={}, best=scores))
    if epoch == len(curve):
        scheduler.finish(entry, Outcome(epoch=epoch, validation=scores))


def _taken_up(
    entries: list[Entry], curves: Mapping[str, NDArray], rungs: list[int], reduction: int
) -> list[Entry]:
    """Lets each stopped trial go on that is by now among the best at its rung."""
    entries = [entry.model_copy() for entry in entries]
    for rung, end in zip(rungs, [*rungs[1:], len(curves[entries[0].name])], strict=True):
        there = [entry for entry in entries if entry.epoch >= rung]
        there.sort(key=lambda entry: -curves[entry.name][rung - 1])
        for entry in (one for one in there[: len(there) // reduction] if one.epoch == rung):
            curve = curves[entry.name]
            entry.epoch, entry.done = end, end / len(curve)
            entry.validation = {GOAL: float(curve[end - 1])}
            entry.state = "finished" if end == len(curve) else "stopped"
    return entries


def _chosen_score(means: list[NDArray], surrogate: Surrogate, generator: Any) -> float:
    """Returns the expected true score of the finalist that does best over its seeds."""
    curves = np.array(means)  # [finalists, epochs]
    noise = surrogate.own_noise((FINALS, SEEDS, len(means)), generator)
    chosen = (curves + noise).max(axis=-1).mean(axis=1).argmax(axis=1)
    return float(surrogate.true_score(curves)[chosen].mean())


def epochs_to_match(judged: NDArray, score: float) -> float:
    """Returns the epochs at which a mean curve [counts, 2] reaches a score, or else NaN."""
    epochs, scores = judged[:, 0], np.maximum.accumulate(judged[:, 1])
    return float(np.interp(score, scores, epochs, right=np.nan))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=200)
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
    plan = plan_for("phantom")  # both sets' trials have the same ranges and length
    (ranges,) = plan.ranges.values()
    dimensions = {name: Dimension(x.model_dump()) for name, x in ranges.searched.items()}
    surrogate = Surrogate(HERE / f"{arguments.name}.csv", dimensions)
    start = surrogate.true_score(surrogate.mean_curve(ranges.first))
    print(
        f"The surrogate explains {surrogate.explained:.0%} of held-out trials' variance. The noise "
        f"is {surrogate.noise:.3f}, and {surrogate.seeds_share:.0%} of its variance is the seed's. "
        f"The paper's values score {start:.3f}.\n"
    )
    print("| Way | Trials | Epochs | True score | Ratio to random | Ratio to a rung at 1/2 |")
    print("|---|---|---|---|---|---|")
    ends = []
    for name, way in WAYS.items():
        repeats = range(max(2, arguments.repeats // (SLOW if way.sampler == "gp" else 1)))
        runs = np.array([search(plan, way, surrogate, arguments.workers, n) for n in repeats])
        mean = runs.mean(axis=0)
        if name in REFERENCES:
            ends.append(mean[-1])
        ratios = [f"{epochs_to_match(mean, score) / epochs:.2f}" for epochs, score in ends]
        error = runs[:, -1, 1].std(ddof=1) / len(runs) ** 0.5
        cells = [name, way.trials, f"{mean[-1, 0]:.0f}", f"{mean[-1, 1]:.3f} ± {error:.3f}"]
        cells += [*ratios, ""][:2]
        print(f"| {' | '.join(map(str, cells))} |".replace("nan", "not reached"), flush=True)


if __name__ == "__main__":
    main()
