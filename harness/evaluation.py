"""Scores finished runs again. The new scores go into runs of their own, linked to the old ones,
because a metric in MLflow has no room for a second signature."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import torch
from mlflow.entities import Run

from medcycle.errors import InputError, examples
from medcycle.harness import scorecards
from medcycle.harness.console import console, warn
from medcycle.harness.output import new_sweep_folder
from medcycle.harness.protocol import describe_changes, open_scorers
from medcycle.harness.publishing import publish_tables
from medcycle.harness.report_files import in_order_of
from medcycle.harness.run_names import find_trials, stored_reports
from medcycle.harness.sources import Sources, cache_folder, read_corpus
from medcycle.harness.tracking import Tracker
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.config import TrialConfig
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.records import Corpus, EvaluationSet
from medcycle.model.devices import default_device
from medcycle.model.generation import generate
from medcycle.model.methods import build_config
from medcycle.model.scoring.scorer import Scorer
from medcycle.results import store
from medcycle.results.store import Sweep

CHANGEABLE = ("score.", "generate.")
INHERITED = (store.DATA, store.SOURCES, store.FINGERPRINT, store.PRESET, store.RECIPE)
Reports = dict[tuple[str, str], list[str]]  # by run id and test set


def evaluate_runs(
    tracker: Tracker,
    source: str,
    changes: Mapping[str, str],
    *,
    test: Path | None,
    data: Path | None,
    out: Path,
    name: str | None,
    cache: Path | None,
) -> None:
    sweep, trials = find_trials(tracker.client, source)
    tags = sweep.run.data.tags
    base = build_config({**sweep.run.data.params, **changes})
    _check(sweep, trials, source, changes)
    sources = Sources(data=data) if data else Sources.from_json(tags[store.SOURCES])
    cache = cache_folder(cache, sources.paths)
    corpus = read_corpus(sources, cache)
    if corpus.fingerprint != tags[store.FINGERPRINT]:
        raise InputError(
            f"{sources.data or 'The phantom set'} is not the data that {source} trained on."
        )
    if test:
        corpus = _tested_on(corpus, read_corpus(Sources(data=test), cache))

    with open_scorers(base, corpus) as scorers:
        # All that can fail on the user's input comes before anything is stored.
        reports: Reports = {}
        for trial, part in product(trials, corpus.tests):
            written = _reports(tracker, trial, changes, corpus, part, cache, new_images=bool(test))
            scorers[part.name].observations([*part.references, *written])
            reports[trial.info.run_id, part.name] = written
        name = new_sweep_folder(out, name or f"{sweep.run.info.run_name}-evaluation").name
        parent = _record(tracker, name, sweep, trials, changes, corpus, scorers, reports)
    publish_tables(tracker.client, parent, out, name)


def _check(sweep: Sweep, trials: list[Run], source: str, changes: Mapping[str, str]) -> None:
    if store.SOURCE in sweep.run.data.tags:
        raise InputError(f"{source} is itself an evaluation. Name the sweep that trained it.")
    if sweep.definition.search and len(trials) > 1:
        raise InputError(
            "Scoring a whole search on test would let the test split choose. Choose on "
            f"validation, and name that trial: {source}/TRIAL."
        )
    for key in changes:
        if not key.startswith(CHANGEABLE):
            raise InputError(f"{key} cannot change after training; score.* and generate.* can.")
        if len({trial.data.params.get(key) for trial in trials}) > 1:
            raise InputError(f"{key} is what tells the arms of {source} apart, so it must stay.")


def _record(
    tracker: Tracker,
    name: str,
    sweep: Sweep,
    trials: list[Run],
    changes: Mapping[str, str],
    corpus: Corpus,
    scorers: Mapping[str, Scorer],
    reports: Reports,
) -> str:
    """Writes the evaluation as a sweep of its own, and gives that run's id."""
    tags, base = sweep.run.data.tags, _config(sweep.run, changes)
    searched = {key: f"{float(trials[0].data.params[key]):.4g}" for key in sweep.definition.search}
    described = filter(None, [tags[store.CHANGES], describe_changes({**searched, **changes})])
    shared = {key: tags[key] for key in INHERITED}
    shared |= {
        store.SWEEP: name,
        store.DATA: corpus.description,
        store.CHANGES: ", ".join(described),
    }
    own = {store.SOURCE: sweep.run.info.run_id}
    with tracker.recording(name, "sweep", parameters=base.flat(), tags=shared | own) as parent:
        tracker.client.log_dict(parent, _definition(sweep, trials, corpus), store.DEFINITION)
        failed = [trial for trial in sweep.trials if trial.info.status != "FINISHED"]
        for trial in trials + failed if len(trials) > 1 else trials:
            own = {
                store.ARM: _arm(sweep, trial),
                store.NUMBER: trial.data.tags[store.NUMBER],
                store.SOURCE: trial.info.run_id,
            }
            settings = _config(trial, changes).flat()
            details: dict[str, Any] = {
                "parent": parent,
                "parameters": settings,
                "tags": shared | own,
            }
            if trial.info.status != "FINISHED":
                run = tracker.start(trial.info.run_name, "trial", **details)
                tracker.end(run, "FAILED", "Its training did not finish.")
                continue
            console.print(f"Scoring {trial.info.run_name}")
            with tracker.recording(trial.info.run_name, "trial", **details) as run:
                for part in corpus.tests:
                    written = reports[trial.info.run_id, part.name]
                    scorecards.log_test(tracker, run, scorers[part.name], corpus, part, written)
            tracker.client.set_tag(trial.info.run_id, f"medcycle.evaluation.{name}", run)
        if base.score.labeller.startswith("file:"):
            warn("The constant and random controls are left out: label files do not cover them.")
        else:
            for part in corpus.tests:
                scorecards.log_controls(tracker, parent, scorers[part.name], corpus, part)
    return parent


def _config(trial: Run, changes: Mapping[str, str]) -> TrialConfig:
    return build_config({**trial.data.params, **changes})


def _reports(
    tracker: Tracker,
    trial: Run,
    changes: Mapping[str, str],
    corpus: Corpus,
    part: EvaluationSet,
    cache: Path,
    new_images: bool,
) -> list[str]:
    """The stored reports where they still hold, and else new ones from the checkpoint."""
    config = _config(trial, changes)
    if not new_images and config.generate == _config(trial, {}).generate:
        stored = stored_reports(tracker.client, trial, part.name)
        if stored is not None:
            return in_order_of([case.id for case in part.cases], stored, trial.info.run_name)
    console.print(f"Generating with {trial.info.run_name}")
    with store.artifact(tracker.client, trial, store.CHECKPOINT) as folder:
        checkpoint = Checkpoint.load(folder)
    torch.set_num_threads(config.train.threads)
    # Pixels even for a frozen backbone: the checkpoint holds its weights, and a hub may not.
    pixels = Inputs(corpus, config, cache).case_column(part, pixels=True)
    return generate(checkpoint.network.to(default_device()), pixels, checkpoint.vocabulary, config)


def _tested_on(trained: Corpus, other: Corpus) -> Corpus:
    """The training data of one corpus, with the test sets of another."""
    seen = [image.path for image in trained.images] + [case.path for case in trained.val.cases]
    pictures = {trained.digests[path] for path in seen}
    studies = {image.study for image in trained.images} | {r.study for r in trained.reports}
    studies |= {case.patient for case in trained.val.cases}
    leaked = [
        case.id
        for part in other.tests
        for case in part.cases
        if case.patient in studies or other.digests[case.path] in pictures
    ]
    if leaked:
        raise InputError(f"The model trained or was chosen on the test studies {examples(leaked)}.")
    return replace(
        trained,
        description=f"Trained on: {trained.description}. Tested on: {other.description}",
        tests=other.tests,
        digests=trained.digests | other.digests,
    )


def _arm(sweep: Sweep, trial: Run) -> str:
    return trial.info.run_name if sweep.definition.search else trial.data.tags[store.ARM]


def _definition(sweep: Sweep, trials: list[Run], corpus: Corpus) -> dict[str, object]:
    definition = replace(sweep.definition, test_sets=[part.name for part in corpus.tests])
    if len(trials) == 1:
        definition = replace(definition, arms=[_arm(sweep, trials[0])], seeds=1, search={})
    return asdict(definition)
