"""Writes the descriptions and saved chart views that MLflow's pages show for a sweep."""

import json
import re
import shlex
from collections.abc import Mapping

from medcycle.harness.disk.record import Entry
from medcycle.harness.plan.plan import Plan
from medcycle.harness.plan.space import START_FROM
from medcycle.harness.tracking.client import Tracker
from medcycle.harness.trial.protocol import selection_metric
from medcycle.results import store
from medcycle.results.tables.summary import short_value
from medcycle.results.tables.winner import input_flags

DESCRIPTION = "mlflow.note.content"
VIEW_TAG = "mlflow.sharedViewState."
SECTIONS = ("loss", "val")
GUIDE = """\
The tables are in this run's artifacts: open `results.html`. Each trial is a child run, whose \
artifacts hold its reports under `val` and `test`. Its metrics are named as follows.

| Metrics | Are |
|---|---|
| `loss/` | unweighted losses by step |
| `val/` | validation scores by step |
| `chosen/` | validation scores of the checkpoint that was kept |
| `test/` | that checkpoint's test scores |
| `control/` | the scores of the controls |"""


def sweep_description(plan: Plan, links: Mapping[str, str]) -> str:
    """Returns the Markdown atop a sweep's page: links, title and a guide to metrics."""
    title = as_text(plan.space.title or plan.space_name)
    linked = " ".join(f"[{words}]({link})." for words, link in links.items())
    return f"{linked} **{title}** on {as_text(plan.corpus.description)}.\n\n{GUIDE}"


def trial_description(plan: Plan, entry: Entry, tested: bool, tags: Mapping[str, str]) -> str:
    """Returns the Markdown atop a trial's page: what it changes, and how to rerun it.

    `tags` name the sweep's data and plug-ins.
    """
    arm = plan.arms[entry.arm]
    differences = [
        f"{name} = {short_value(value)}" for name, value in {**arm.changes, **entry.drawn}.items()
    ]
    lines = [
        f"Sets {', '.join(differences)}." if differences else "Has the sweep's own settings.",
        arm.start_from and f"Goes on from {arm.start_from}-seed{entry.seed}.",
        entry.finalist_of and f"Reruns {entry.finalist_of}, to be scored on test.",
        entry.reused and f"Trained once already, as {entry.reused}: the curves are from then.",
        "To run it again:",
    ]
    command = rerun_command(plan, entry, tested, tags)
    # Inline code wraps. A fenced line would push the rest of MLflow's page off the screen.
    ticks = _backticks(command, at_least=1)
    return f"{as_text(' '.join(filter(None, lines)))}\n\n{ticks} {command} {ticks}"


def rerun_command(plan: Plan, entry: Entry, tested: bool, tags: Mapping[str, str]) -> str:
    """Returns a shell command that runs one trial again.

    `train` starts afresh and scores on test, so any other trial needs a small search space.
    """
    arm = plan.arms[entry.arm]
    own = plan.layers.above_recipe({**arm.changes, **entry.drawn})
    flags = [*input_flags(tags), "--preset", plan.preset, "--recipe", plan.recipe]
    flags += ["--out", "rerun", "--set", f"seed={entry.seed}"]
    if tested and not arm.start_from:
        sets = (("--set", f"{name}={store.parameter_text(value)}") for name, value in own.items())
        return shlex.join(["medcycle", "train", *flags, *(word for pair in sets for word in pair)])
    arms = {entry.arm: own}
    name = entry.arm
    while earlier := plan.arms[name].start_from:
        arms[name][START_FROM] = earlier
        arms = {earlier: plan.layers.above_recipe(plan.arms[earlier].changes), **arms}
        name = earlier
    space = shlex.quote(json.dumps({"test": tested, "arms": arms}, ensure_ascii=False))
    sweep = shlex.join(["medcycle", "sweep", "--space", "rerun.yaml", *flags])
    return f"printf %s {space} > rerun.yaml && {sweep}"


def fenced(text: str) -> str:
    """Wraps text in a Markdown code block that nothing in the text can close."""
    fence = _backticks(text, at_least=3)
    return f"{fence}\n{text}\n{fence}"


def _backticks(text: str, at_least: int) -> str:
    """Returns a run of backticks longer than any in the text."""
    return "`" * max(at_least, 1 + max(map(len, re.findall("`+", text)), default=0))


def as_text(text: str) -> str:
    """Escapes text so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_\[\]#|!~])", r"\\\1", text).replace("&", "&amp;").replace("<", "&lt;")


def save_views(tracker: Tracker, plan: Plan, sweep: str, key: str) -> dict[str, str]:
    """Saves chart views of a sweep's curves, and returns their links by label.

    A view is an experiment's tag, as the UI's Share button writes it. A filter in the link itself
    would become the browser's default for the whole experiment. `key` tells this sweep's views from
    others'.
    """
    roles = {"arm": "Compare the trials' curves"}
    if plan.space.search:
        roles = {"finalist": "Compare the finalists' curves"} if plan.space.finalists else {}
        roles["search"] = "Compare the search trials' curves"
    links = {}
    for role, words in roles.items():
        name = f"{key}-{role}"
        view = _view(sweep, role, selection_metric(plan.base))
        tracker.client.set_experiment_tag(tracker.experiment, VIEW_TAG + name, json.dumps(view))
        links[words] = tracker.page(compareRunsMode="CHART", viewStateShareKey=name)
    return links


def _view(sweep: str, role: str, objective: str) -> dict[str, object]:
    """Builds the UI's state for a chart page of the sweep's trials that have this role."""
    return {
        "searchFilter": f"tags.`{store.SWEEP}` = '{sweep}' and tags.`{store.ROLE}` = '{role}'",
        # Sorted by date, the UI folds the trials away under their sweep, and charts none.
        "orderByKey": "tags.`mlflow.runName`",
        "orderByAsc": True,
        "runsHiddenMode": "SHOW_ALL",
        "chartsSearchFilter": f"^loss/|^val/{objective}$",
        "compareRunCharts": [],
        "compareRunSections": [
            {"uuid": name, "name": name, "display": True, "isReordered": False, "columns": 2}
            for name in SECTIONS
        ],
        "isAccordionReordered": True,
    }
