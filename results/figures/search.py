"""Figures of a search, all from validation: scores by setting, history, importance and more."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import accumulate, combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from medcycle.model.scoring.corpus import Floats
from medcycle.results.figures import COLOURS, GREY
from medcycle.results.figures.plots import Plot, drawing
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep, file_stem, finished
from medcycle.results.tables.search import NOT_DRAWN, Dimension, last_score, standing

TRIALS_FOR_IMPORTANCE = 10
NUMBERED = 12  # a longer front has no room for its trials' names
Panels = AbstractContextManager[list[Axes]]


def search_plots(sweep: Sweep, winner: str) -> list[Plot]:
    """Draws the figures of each arm's search. A sweep that is no search has none."""
    plots: list[Plot] = []
    for arm in sweep.arms if sweep.definition.search else ():
        _draw_search(plots, sweep, arm, winner)
    return plots


def _draw_search(plots: list[Plot], sweep: Sweep, arm: str, winner: str) -> None:
    """Adds the figures of one arm's search. None is drawn that would have a single point."""
    runs = sweep.ranked(arm)
    trials = standing(sweep, arm)
    if not runs or len(trials) < 2:
        return
    prefix, suffix = (f"{file_stem(arm)}.", f", arm {arm}") if len(sweep.arms) > 1 else ("", "")

    def figure(name: str, title: str, panels: int = 1, height: float = 2.8) -> Panels:
        return drawing(plots, sweep, prefix + name, title + suffix, panels=panels, height=height)

    goals = sweep.ranking.objectives
    sign = sweep.ranking.sign
    stopped = sweep.stopped(arm)
    won = [run for run in runs if run.name == winner]
    dimensions = {
        name: Dimension(bounds)
        for name, bounds in sweep.definition.search.items()
        if any(name in sweep.drawn(run) for run in trials)
    }
    if dimensions:  # every range may be conditional on what this arm lacks
        with figure("settings", "Score by setting", len(dimensions), 1.9) as panels:
            for axes, name in zip(panels, dimensions, strict=True):
                _draw_setting(axes, sweep, arm, name, winner)
            for axes in panels[::3]:
                axes.set_ylabel(f"validation {goals[0]}")
    with figure("history", "Search history", len(goals)) as panels:
        for axes, goal in zip(panels, goals, strict=True):
            _draw_history(axes, sorted(runs, key=_number), stopped, goal, sign(goal))
            for run in won:
                _mark_winner(axes, _number(run), run.validation[goal], winner)
    if len(runs) < 2:
        return

    settings = [sweep.drawn(run) for run in runs]
    dimensions = {k: x for k, x in dimensions.items() if any(k in drawn for drawn in settings)}
    places = np.array([[d.place(s.get(name)) for name, d in dimensions.items()] for s in settings])
    scores = {goal: np.array([run.validation[goal] for run in runs]) for goal in goals}
    shares = {goal: importances(dimensions, places, sign(goal) * scores[goal]) for goal in goals}
    if shares := {goal: own for goal, own in shares.items() if own}:
        title = f"Parameter importance by PED-ANOVA, from {len(runs)} trials"
        with figure("importance", title, len(shares), 0.9 + 0.22 * len(dimensions)) as panels:
            for axes, (goal, own) in zip(panels, shares.items(), strict=True):
                _draw_importance(axes, own, goal)
    if dimensions:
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
    if not dimensions or len(scores) < TRIALS_FOR_IMPORTANCE or np.ptp(scores) == 0:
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


def _number(run: Run) -> int:
    """Returns the number in a search trial's name, which counts within its arm."""
    ending = run.name.rpartition("-")[2]
    return int(ending) if ending.isdecimal() else run.number  # a user can rename a run


def _draw_setting(axes: Axes, sweep: Sweep, arm: str, name: str, winner: str) -> None:
    """Plots each trial's score against its value of one setting, with the baseline and winner."""
    goal = sweep.ranking.objectives[0]
    dimension = Dimension(sweep.definition.search[name])

    def points(runs: Sequence[Run]) -> tuple[list[float], list[float]]:
        drawn = [run for run in runs if name in sweep.drawn(run)]
        places = [dimension.place(sweep.drawn(run)[name]) for run in drawn]
        return places, [last_score(run, goal) for run in drawn]

    if stopped := sweep.stopped(arm):
        axes.plot(*points(stopped), "x", c=GREY, ms=3.5, mew=0.7, label="when stopped early")
    axes.plot(*points(sweep.ranked(arm)), ".", c=COLOURS[0], label="finished trial")
    if baseline := sweep.baseline(arm):
        reruns = finished(sweep.reruns(arm, baseline))
        inside = [run for run in reruns if dimension.holds(sweep.drawn(run).get(name))]
        label = f" {baseline}, each seed"
        axes.plot(*points(inside), "s", mec=COLOURS[1], mfc="none", ms=4.5, label=label)
    if won := [run for run in sweep.searched(arm) if run.name == winner]:
        _mark_winner(axes, *points(won), winner)
    ticks = dimension.ticks()
    axes.set_xticks(list(ticks), ticks.values())
    axes.set(xlabel=name, xlim=(-0.06, 1.06))


def _mark_winner(axes: Axes, x: ArrayLike, y: ArrayLike, winner: str) -> None:
    axes.plot(x, y, "*-", c="black", mfc="gold", ms=11, lw=2, label=f"winner: {winner}")


def _draw_history(
    axes: Axes, runs: Sequence[Run], stopped: Sequence[Run], goal: str, sign: int
) -> None:
    """Plots each trial's score by its number, the best so far, and the trials stopped early."""
    numbers = [_number(run) for run in runs]
    values = [run.validation[goal] for run in runs]
    axes.plot(numbers, values, ".", c=COLOURS[0], label="finished trial")
    best = list(accumulate(values, max if sign > 0 else min))
    axes.step(numbers, best, where="post", c=COLOURS[1], label="best so far")
    if stopped:
        ticks = [_number(run) for run in stopped], [0.02] * len(stopped)
        axes.plot(*ticks, "|", c=GREY, transform=axes.get_xaxis_transform(), label="stopped early")
    axes.set(xlabel="N, of trial-N", ylabel=f"validation {goal}")
    axes.locator_params(axis="x", integer=True)


def _draw_importance(axes: Axes, shares: Mapping[str, float], goal: str) -> None:
    """Plots the settings' importances as bars."""
    axes.barh(range(len(shares)), list(shares.values()), color=COLOURS[0])
    axes.set_yticks(range(len(shares)), shares)
    axes.set(xlabel=f"importance for validation {goal}", xlim=(0, 1))
    axes.invert_yaxis()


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
        axes.annotate(run.name, points[run], (4, 4), textcoords="offset points")
    axes.set(xlabel=f"validation {x}", ylabel=f"validation {y}")
