from dataclasses import replace

import pytest

from medcycle.errors import InputError
from medcycle.results import store
from medcycle.results.recorded.sweeps import Sweep, choose_sweeps, file_stem


def test_the_latest_finished_sweep_of_a_space_is_used_unless_one_is_named(runs):
    def add(name, status, *trials, **details):
        sweep = runs.sweep(name, {"a": {}, "b": {}}, space="x", status=status, **details)
        for arm, ending in zip("ab", trials, strict=False):
            runs.trial(sweep, arm, 0.5, status=ending)

    def chosen(*names):
        return [sweep.name for sweep in choose_sweeps(runs, names)]

    add("stopped", "KILLED", "FINISHED")
    assert chosen() == ["stopped"]
    add("old", "FINISHED", "FINISHED", "FINISHED")
    add("one failure", "FAILED", "FINISHED", "FAILED")
    add("crashed", "FAILED", "FINISHED")
    add("all failed", "FAILED", "FAILED", "FAILED")
    add("live", "RUNNING", "FINISHED")
    add("rescored", "FINISHED", "FINISHED", "FINISHED", tags={store.SOURCE: "id"})
    assert (chosen(), chosen("old"), chosen("rescored")) == (["one failure"], ["old"], ["rescored"])
    with pytest.raises(InputError, match="Did you mean 'old'"):
        chosen("olde")
    with pytest.raises(InputError, match="both sweeps of x"):
        chosen("old", "live")


def test_the_pareto_front_keeps_ties_and_drops_what_is_beaten(runs):
    like = runs.sweep("s", {})
    points = [(1, 0), (0, 1), (0.5, 0.5), (0.5, 0.5), (0.5, 0.4), (0, 0)]
    trials = [replace(like, metrics={"chosen/val/x": x, "chosen/val/y": y}) for x, y in points]
    assert Sweep(runs, like).pareto_front(trials, ["x", "y"]) == trials[:4]


def test_long_names_that_differ_only_at_the_end_get_their_own_files():
    stems = {file_stem(f"{'network.width=8,' * 7}loss.cm={x}") for x in (1, 2)}
    assert [len(stem) for stem in stems] == [100, 100]
