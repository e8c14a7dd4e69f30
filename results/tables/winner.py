"""A search's winner, as a recipe that `--recipe` takes."""

import json
import shlex
from collections.abc import Mapping

import yaml

from medcycle.results import store
from medcycle.results.recorded.sweeps import Sweep, finished
from medcycle.results.tables import captions


def winner_yaml(sweep: Sweep, arm: str) -> str | None:
    """Returns the settings of a search's winner in one arm, as the text of a recipe file.

    The winner is the best finalist or, without finalists, the best trial. Returns None if there is
    neither.
    """
    runs = sweep.ranked(arm)
    name = runs[0].name if runs else ""
    goal = sweep.ranking.objectives[0]
    how = "of the search's trials"
    if finalists := sweep.definition.finalists.get(arm):
        name = finalists[0]
        runs = [run for run in (*sweep.searched(arm), *sweep.deleted) if run.name == name]
        runs += sweep.reruns(arm, name)  # a baseline has no other
        if finished(sweep.tested(arm)):  # finalists are named before they run, and may fail
            how = "over the finalists' seeds"
    if not runs or store.RECIPE_SETTINGS not in runs[0].tags:
        return None
    command = ["medcycle", "train", *input_flags(sweep.run.tags)]
    command += ["--preset", sweep.run.tags[store.PRESET], "--recipe", "THIS_FILE"]
    incomplete = "" if sweep.ran_to_its_end else f" {captions.INCOMPLETE}"
    comments = [
        f"{name} of the sweep {sweep.name}: the best validation {goal} {how}.",
        f"{captions.data_of(sweep)}.{incomplete}",
        *sweep.missing_from_search(),
        f"Run it with: {shlex.join(command)}",
    ]
    # A line break in a name or a path would end its comment.
    lines = ("".join(c if c.isprintable() else " " for c in line) for line in comments)
    settings = json.loads(runs[0].tags[store.RECIPE_SETTINGS])
    return "".join(f"# {line}\n" for line in lines) + yaml.safe_dump(settings)


def input_flags(tags: Mapping[str, str]) -> list[str]:
    """Returns the command-line flags that name a run's data and plug-ins, from its tags."""
    flags = []
    for flag, given in json.loads(tags.get(store.SOURCES, "{}")).items():
        for path in filter(None, given if isinstance(given, list) else [given]):
            flags += [f"--{flag}", path]
    for plugin in json.loads(tags.get(store.PLUGINS, "{}")):
        flags += ["--plugin", plugin]
    return flags
