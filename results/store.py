"""How a sweep lies in MLflow, and reading one back. The harness writes under these same names."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from medcycle.errors import InputError
from medcycle.model.scoring.statistics import Statistics

if TYPE_CHECKING:  # MLflow takes longer to import than a folder's tables take to build
    from mlflow import MlflowClient
    from mlflow.entities import Run

FORMAT = 1
EXPERIMENT = "medcycle"
DATABASE = "mlflow.db"  # in --out, beside the folder ARTIFACTS
ARTIFACTS = "artifacts"

# Tags
FORMAT_TAG = "medcycle.format"
KIND = "medcycle.kind"  # sweep, trial or external
PARENT = "mlflow.parentRunId"
SWEEP = "medcycle.sweep"
ARM = "medcycle.arm"
NUMBER = "medcycle.trial"
CAUSE = "medcycle.cause"
DATA = "medcycle.data"
SOURCES = "medcycle.sources"  # the data flags, as JSON
FINGERPRINT = "medcycle.data_fingerprint"  # a sweep's: of all its data; a trial's: of its own
SYNTHETIC = "medcycle.synthetic"  # true or false
IMAGES_FROM = "medcycle.images"  # of a trial: chexpert, padchest, iu_xray, ...
REPORTS_FROM = "medcycle.reports"  # of a trial: mimic_cxr, iu_xray, ...; several joined by commas
PAIRS_FROM = "medcycle.pairs"  # of a trial that trained on pairs: their data set
TRANSLATOR = "medcycle.translator"  # of a trial that trained on translated reports
SPACE = "medcycle.space"
BEST_TRIAL = "medcycle.best_trial"  # of a sweep: the id of the run that holds its MODEL
CODE = "medcycle.code"  # a digest of the source that decides the numbers
COMMIT = "mlflow.source.git.commit"  # the tag that MLflow's UI shows
ROLE = "medcycle.role"  # of a trial: arm, search (never scored on test) or finalist
FINALIST_OF = "medcycle.finalist_of"  # the name of the search trial whose settings it reruns
STOPPED = "medcycle.stopped"  # on a search trial that ASHA stopped, whose status is KILLED
REUSED = "medcycle.reused_from"  # SWEEP/TRIAL, which trained the same model before
DRAWN = "medcycle.drawn"  # of a search trial: what was drawn, as JSON
RECIPE_SETTINGS = "medcycle.recipe_settings"  # every setting above the preset but the seed, as JSON
WITHHELD = "medcycle.withheld_text"  # the local folder of report text that a server was not sent
PRESET = "medcycle.preset"
SOURCE = "medcycle.source_run"  # of an evaluation: the run that trained the model
RECIPE = "medcycle.recipe"
CHANGES = "medcycle.changes"  # what the space and the flags changed in the preset and the recipe

# Artifacts
DEFINITION = "sweep.json"
CHECKPOINT = "checkpoint"
MODEL = "model"  # the checkpoint again, as an MLflow model
STATISTICS = "statistics.npz"

CHOSEN = "chosen/val/"  # metrics of the chosen checkpoint; val/ holds the curves


def test_prefix(test_set: str) -> str:
    """Of a test set's metrics, and of its artifacts."""
    return f"test/{test_set}/"


def control_prefix(test_set: str, control: str) -> str:
    return f"control/{test_set}/{control}/"


def signature_tag(test_set: str) -> str:
    return f"medcycle.signature.{test_set}"


def zero_shot_tag(test_set: str) -> str:
    """Of a trial: true if nothing of that data set was trained on or chosen by."""
    return f"medcycle.zero_shot.{test_set}"


def papers_split_tag(test_set: str) -> str:
    """Of a trial: true on the standard test split, on which the papers give their figures."""
    return f"medcycle.papers_split.{test_set}"


def references_tag(test_set: str) -> str:
    return f"medcycle.references.{test_set}"


def scores_file(test_set: str) -> str:
    return f"{test_prefix(test_set)}scores.json"


def reports_file(test_set: str) -> str:
    return f"{test_prefix(test_set)}reports.csv"


def controls_file(test_set: str) -> str:
    return f"control/{test_set}.json"


def control_statistics_file(test_set: str, control: str) -> str:
    return f"control/{test_set}/{control}.npz"


def parameter_text(value: object) -> str:
    """As in YAML and --set."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def without_password(text: str) -> str:
    return re.sub(r"(://[^:/@]*):[^@/]*@", r"\1:***@", text)


@dataclass(frozen=True, kw_only=True)
class Definition:
    """What a sweep set out to run, and the table it is for."""

    title: str
    arms: list[str]  # in the order of the rows; a search without arms has the one arm "search"
    seeds: int  # of each fixed arm, or of each finalist
    # By setting: low, high, log and step, or else choices; `when` if it is conditional.
    search: dict[str, dict[str, object]]
    objective: str  # the validation metric that chooses a trial's checkpoint
    ticks: dict[str, str]
    metrics: list[str]
    test_sets: list[str]  # none if its arms were scored on validation alone
    objectives: list[str] = field(default_factory=list)  # of a search; all are maximised
    changes: dict[str, dict[str, object]] = field(default_factory=dict)  # by arm
    skipped: dict[str, str] = field(default_factory=dict)  # arm -> how to give its data
    # Arm -> its search trials that were rerun over seeds, best mean on validation first.
    finalists: dict[str, list[str]] = field(default_factory=dict)
    rows: list[str] = field(default_factory=list)  # settings whose values label the table's rows


@dataclass(frozen=True)
class Sweep:
    client: MlflowClient
    run: Run
    definition: Definition
    trials: list[Run]

    def warnings(self, trial: Run, test_set: str) -> list[str]:
        return read_json(self.client, trial, scores_file(test_set))["warnings"]

    def externals(self, like: Run, test_set: str) -> list[Run]:
        """Other systems' recorded scores on this run's references, oldest first."""
        runs = find_runs(self.client, f"tags.`{KIND}` = 'external' and status = 'FINISHED'")
        tag = references_tag(test_set)
        return [run for run in runs[::-1] if run.data.tags.get(tag) == like.data.tags[tag]]


def read_sweep(client: MlflowClient, run_id: str) -> Sweep:
    run = checked(client.get_run(run_id))
    definition = Definition(**read_json(client, run, DEFINITION))
    trials = find_runs(client, f"tags.`{PARENT}` = '{run.info.run_id}' and tags.`{KIND}` = 'trial'")
    return Sweep(client, run, definition, sorted(trials, key=lambda t: int(t.data.tags[NUMBER])))


def checked(run: Run) -> Run:
    if int(run.data.tags.get(FORMAT_TAG, FORMAT)) > FORMAT:
        raise InputError(
            f"{run.info.run_name} was recorded by a newer medcycle. Upgrade to read it."
        )
    return run


def find_runs(client: MlflowClient, query: str) -> list[Run]:
    """Every page of the runs that match, newest first. Users' text never goes into a query."""
    experiment, runs, token = client.get_experiment_by_name(EXPERIMENT), [], None
    while experiment:
        page = client.search_runs([experiment.experiment_id], query, page_token=token)
        runs += page
        if not (token := page.token):
            break
    return runs


@contextmanager
def artifact(client: MlflowClient, run: Run, path: str) -> Iterator[Path]:
    """A temporary copy, so that nothing done with it touches the stored file."""
    from mlflow import MlflowException

    with TemporaryDirectory() as folder:
        try:
            copy = client.download_artifacts(run.info.run_id, path, folder)
        except (OSError, MlflowException) as error:
            raise InputError(
                f"Cannot read {path} of {run.info.run_name}, which MLflow keeps under "
                f"{run.info.artifact_uri}. Was that folder moved?"
            ) from error
        yield Path(copy)


def read_json(client: MlflowClient, run: Run, path: str) -> Any:
    with artifact(client, run, path) as file:
        return json.loads(file.read_bytes())


def read_statistics(client: MlflowClient, run: Run, test_set: str) -> Statistics:
    with artifact(client, run, test_prefix(test_set) + STATISTICS) as file:
        return Statistics.load(file)
