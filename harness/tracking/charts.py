"""Saved views of MLflow's chart page, which open on a sweep's loss curves.

A view is an experiment's tag, as the UI's Share button writes it. A filter in the link itself
would become the browser's default for the whole experiment.
"""

import json

from medcycle.harness.plan.plan import Plan
from medcycle.harness.tracking.client import Tracker
from medcycle.harness.trial.protocol import selection_metric
from medcycle.results import store

VIEW_TAG = "mlflow.sharedViewState."
SECTIONS = ("loss", "val")


def save_views(tracker: Tracker, plan: Plan, sweep: str, key: str) -> dict[str, str]:
    """Their links, by the words to show for each. `key` tells this sweep's views from others'."""
    roles = {"arm": "Compare the trials' curves"}
    if plan.space.search:
        roles = {"finalist": "Compare the finalists' curves"} if plan.space.finalists else {}
        roles["search"] = "Compare the search trials' curves"
    links = {}
    for role, words in roles.items():
        name, view = f"{key}-{role}", _view(sweep, role, selection_metric(plan.base))
        tracker.client.set_experiment_tag(tracker.experiment, VIEW_TAG + name, json.dumps(view))
        links[words] = tracker.page(compareRunsMode="CHART", viewStateShareKey=name)
    return links


def _view(sweep: str, role: str, objective: str) -> dict[str, object]:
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
