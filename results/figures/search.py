"""Figures of a search, all from validation: history, importance, coordinates and Pareto front."""

import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import accumulate, combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from medcycle.model.scoring.corpus import Floats
from medcycle.results import store
from medcycle.results.figures import COLOURS, GREY
from medcycle.results.figures.plots import Plot, drawing
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep, file_stem
from medcycle.results.tables.table import Label

TRIALS_FOR_IMPORTANCE = 10
NUMBERED = 12  # a longer front has no room for its trials' numbers
NOT_DRAWN = -0.12  # a conditional setting's place on its axis, where it did not apply
Panels = AbstractContextManager[list[Axes]]


@dataclass(frozen=True)
class Dimension:
    """A searched setting's range, mapped to an axis from 0 to 1."""

    bounds: Mapping[str, Any]

    @property
    def choices(self) -> list[str]:
        """The setting's choices as text, or none if it has a numeric range."""
        return [store.parameter_text(choice) for choice in self.bounds.get("choices") or ()]

    def place(self, value: Label) -> float:
        """Returns a value's position on the axis, or NOT_DRAWN for None."""
        if value is None:
            return NOT_DRAWN
        if choices := self.bounds.get("choices"):
            known = value in choices
            index = (
                choices.index(value) if known else self.choices.index(store.parameter_text(value))
            )
            return (index + 0.5) / len(choices)
        scale = math.log if self.bounds.get("log") else float
        low, high = scale(self.bounds["low"]), scale(self.bounds["high"])
        return min(1, max(0, (scale(float(value)) - low) / (high - low)))

    def ticks(self) -> dict[float, str]:
        """Returns the axis's tick labels, by position."""
        if choices := self.choices:
            return {(i + 0.5) / len(choices): choice for i, choice in enumerate(choices)}
        low, high = self.bounds["low"], self.bounds["high"]
        middle = math.sqrt(low * high) if self.bounds.get("log") else (low + high) / 2
        return {0: f"{low:.4g}", 0.5: f"{middle:.3g}", 1: f"{high:.4g}"}


def draw_search(plots: list[Plot], sweep: Sweep, arm: str, winner: str) -> None:
    """Adds the figures of one arm's search: history, importance, coordinates and Pareto front."""
    runs = sweep.ranked(arm)
    if not runs:
        return
    prefix, suffix = (f"{file_stem(arm)}.", f", arm {arm}") if len(sweep.arms) > 1 else ("", "")

    def figure(name: str, title: str, panels: int = 1, height: float = 2.8) -> Panels:
        return drawing(plots, sweep, prefix + name, title + suffix, panels=panels, height=height)

    goals = sweep.ranking.objectives
    sign = sweep.ranking.sign
    stopped = [run for run in sweep.searched(arm) if store.STOPPED in run.tags]
    won = [run for run in runs if run.name == winner]
    with figure("history", "Search history", len(goals)) as panels:
        for axes, goal in zip(panels, goals, strict=True):
            _draw_history(axes, sorted(runs, key=lambda run: run.number), stopped, goal, sign(goal))
            for run in won:
                _mark_winner(axes, run.number, run.validation[goal], winner)

    settings = [sweep.drawn(run) for run in runs]
    dimensions = {
        name: Dimension(bounds)
        for name, bounds in sweep.definition.search.items()
        if any(name in drawn for drawn in settings)
    }
    places = np.array([[d.place(s.get(name)) for name, d in dimensions.items()] for s in settings])
    scores = {goal: np.array([run.validation[goal] for run in runs]) for goal in goals}
    if dimensions:  # every range may be conditional on what this arm lacks
        title = f"Parameter importance by PED-ANOVA, from {len(runs)} trials"
        with figure("importance", title, len(goals), 0.9 + 0.22 * len(dimensions)) as panels:
            for axes, goal in zip(panels, goals, strict=True):
                _draw_importance(
                    axes, importances(dimensions, places, sign(goal) * scores[goal]), goal
                )
        with figure("parallel", "Parallel coordinates of the finished trials") as (axes,):
            _draw_coordinates(axes, dimensions, places, scores[goals[0]], goals[0])
            for run in won:
                _mark_winner(axes, range(len(dimensions)), places[runs.index(run)], winner)

    title = "Pareto front"
    if len(goals) == 1:  # it then shows what the objective costs in the other protocol's
        title += f" (only {goals[0]} was searched for)"
        goals = [*goals, "findings_lift" if goals[0] == "bleu_4" else "bleu_4"]
    front = sweep.pareto_front(runs, goals)
    pairs = list(combinations(goals, 2))
    with figure("pareto", title, len(pairs)) as panels:
        for axes, (x, y) in zip(panels, pairs, strict=True):
            _draw_front(axes, runs, front, x, y, joined=len(pairs) == 1)
            for run in won:
                _mark_winner(axes, run.validation[x], run.validation[y], winner)


def importances(
    dimensions: Mapping[str, Dimension], places: Floats, scores: Floats
) -> dict[str, float]:
    """Returns each searched setting's importance for the scores, by Optuna, largest first.

    `places` is [trials, settings]. The result is empty if the trials are too few or all score the
    same.
    """
    if len(scores) < TRIALS_FOR_IMPORTANCE or np.ptp(scores) == 0:
        return {}
    import optuna

    ranges: dict[str, optuna.distributions.BaseDistribution] = {
        name: optuna.distributions.CategoricalDistribution(list(dimension.ticks()))
        if dimension.choices
        else optuna.distributions.FloatDistribution(0, 1)
        for name, dimension in dimensions.items()
    }
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize")
    for line, score in zip(places.tolist(), scores.tolist(), strict=True):
        drawn = {name: x for name, x in zip(dimensions, line, strict=True) if x != NOT_DRAWN}
        used = {name: ranges[name] for name in drawn}
        study.add_trial(optuna.trial.create_trial(params=drawn, distributions=used, value=score))
    with warnings.catch_warnings(action="ignore"):  # it warns that it is experimental
        shares = optuna.importance.get_param_importances(study)
    return dict(sorted(shares.items(), key=lambda item: (-item[1], item[0])))


def _mark_winner(axes: Axes, x: ArrayLike, y: ArrayLike, winner: str) -> None:
    axes.plot(x, y, "*-", c="black", mfc="gold", ms=11, lw=2, label=f"winner: {winner}")


def _draw_history(
    axes: Axes, runs: Sequence[Run], stopped: Sequence[Run], goal: str, sign: int
) -> None:
    """Plots each trial's score by its number, the best so far, and the trials stopped early."""
    numbers = [run.number for run in runs]
    values = [run.validation[goal] for run in runs]
    axes.plot(numbers, values, ".", c=COLOURS[0], label="finished trial")
    best = list(accumulate(values, max if sign > 0 else min))
    axes.step(numbers, best, where="post", c=COLOURS[1], label="best so far")
    if stopped:
        ticks = [run.number for run in stopped], [0.02] * len(stopped)
        axes.plot(*ticks, "|", c=GREY, transform=axes.get_xaxis_transform(), label="stopped early")
    axes.set(xlabel="trial", ylabel=f"validation {goal}")
    axes.locator_params(axis="x", integer=True)


def _draw_importance(axes: Axes, shares: Mapping[str, float], goal: str) -> None:
    """Plots the settings' importances as bars, or says why there are none."""
    axes.barh(range(len(shares)), list(shares.values()), color=COLOURS[0])
    axes.set_yticks(range(len(shares)), shares)
    axes.set(xlabel=f"importance for validation {goal}", xlim=(0, 1))
    axes.invert_yaxis()
    if not shares:
        needs = f"Needs {TRIALS_FOR_IMPORTANCE} finished trials\nwhose scores differ"
        axes.text(0.5, 0.5, needs, ha="center", va="center", transform=axes.transAxes)


def _draw_coordinates(
    axes: Axes, dimensions: Mapping[str, Dimension], places: Floats, scores: Floats, goal: str
) -> None:
    """Plots parallel coordinates: a line for each trial through its settings, coloured by score."""
    # Each line runs on a little at both ends, which shows a lone setting too.
    xs = [-0.15, *range(len(dimensions)), len(dimensions) - 0.85]
    ends = np.column_stack([places[:, 0], places, places[:, -1]])
    best_last = [np.column_stack([xs, line]) for line in ends[::-1]]
    lines = LineCollection(best_last, array=scores[::-1], lw=0.8)
    axes.add_collection(lines)
    axes.figure.colorbar(lines, ax=axes, label=f"validation {goal}")
    backing = {"fc": "white", "ec": "none", "alpha": 0.8, "pad": 1}
    for x, dimension in enumerate(dimensions.values()):
        axes.plot([x, x], [0, 1], color="black", lw=0.8)
        absent = {NOT_DRAWN: "not drawn"} if NOT_DRAWN in places[:, x] else {}
        for y, text in (dimension.ticks() | absent).items():
            axes.text(x + 0.03, y, text, size=7, va="center", bbox=backing)
    axes.set_xticks(range(len(dimensions)), dimensions, rotation=20, ha="right")
    axes.set(yticks=[], ylim=(-0.17, 1.05), xlim=(-0.2, len(dimensions) - 0.5))
    axes.spines[["left", "bottom"]].set_visible(False)


def _draw_front(
    axes: Axes, runs: Sequence[Run], front: Sequence[Run], x: str, y: str, *, joined: bool
) -> None:
    """Plots the trials by two validation metrics, with the Pareto front highlighted."""
    points = {run: (run.validation[x], run.validation[y]) for run in runs}
    axes.plot(*zip(*points.values(), strict=True), ".", c=GREY, label="finished trial")
    best = zip(*sorted(points[run] for run in front), strict=True)
    axes.plot(*best, "o-" if joined else "o", c=COLOURS[1], ms=4, label="on the front")
    for run in front if len(front) <= NUMBERED else ():
        axes.annotate(str(run.number), points[run], (4, 4), textcoords="offset points")
    axes.set(xlabel=f"validation {x}", ylabel=f"validation {y}")
