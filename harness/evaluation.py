"""Scores finished runs again. The new scores go into runs of their own, linked to the old ones,
because a metric in MLflow has no room for a second signature."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

import torch
from mlflow.entities import Run

from medcycle.errors import InputError, examples
from medcycle.harness import scorecards
from medcycle.harness.console import console, warn
from medcycle.harness.output import new_sweep_folder, publish_tables
from medcycle.harness.protocol import describe_changes, open_scorers
from medcycle.harness.report_files import in_order_of
from medcycle.harness.run_names import find_trials, stored_reports
from medcycle.harness.sources import cache_folder, read_corpus
from medcycle.harness.tracking import Tracker
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.config import TrialConfig
from medcycle.model.data.inputs import ImageStore
from medcycle.model.data.records import Corpus, EvaluationSet
from medcycle.model.devices import default_device
from medcycle.model.generation import generate
from medcycle.model.methods import build_config
from medcycle.results import store
from medcycle.results.store import Sweep

CHANGEABLE = ("score.", "generate.")
INHERITED = (store.DATA, store.DATA_FOLDER, store.FINGERPRINT, store.PRESET, store.RECIPE)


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
    if store.SOURCE in tags:
        raise InputError(f"{source} is itself an evaluation. Name the sweep that trained it.")
    if sweep.definition.search and len(trials) > 1:
        raise InputError(
            "Scoring a whole search on test would let the test split choose. Choose on "
            f"validation, and name that trial: {source}/TRIAL."
        )
    base = build_config({**sweep.run.data.params, **changes})
    if fixed := [key for key in changes if not key.startswith(CHANGEABLE)]:
        raise InputError(f"{fixed[0]} cannot change after training; score.* and generate.* can.")
    data = data or (Path(tags[store.DATA_FOLDER]) if tags[store.DATA_FOLDER] else None)
    cache = cache_folder(cache, data)
    corpus = read_corpus(data, cache)
    if corpus.fingerprint != tags[store.FINGERPRINT]:
        raise InputError(f"{data or 'The phantom set'} is not the data that {source} trained on.")
    if test:
        corpus = _tested_on(corpus, read_corpus(test, cache))

    with open_scorers(base, corpus) as scorers:
        reports = {
            (trial.info.run_id, part.name): _reports(
                tracker, trial, changes, corpus, part, cache, bool(test)
            )
            for trial in trials
            for part in corpus.tests
        }
        for (
            part
        ) in corpus.tests:  # a label file that lacks a report fails before anything is stored
            written = [text for t in trials for text in reports[t.info.run_id, part.name]]
            scorers[part.name].observations([*part.references, *written])

        name = new_sweep_folder(out, name or f"{sweep.run.info.run_name}-evaluation").name
        shared = {key: tags[key] for key in INHERITED} | {
            store.SWEEP: name,
            store.DATA: corpus.description,
        }
        shared[store.CHANGES] = ", ".join(
            filter(None, [tags[store.CHANGES], describe_changes(changes)])
        )
        link = {store.SOURCE: sweep.run.info.run_id}
        with tracker.recording(name, "sweep", parameters=base.flat(), tags=shared | link) as parent:
            tracker.client.log_dict(parent, _definition(sweep, trials, corpus), store.DEFINITION)
            for trial in trials:
                console.print(f"Scoring {trial.info.run_name}")
                own = {key: trial.data.tags[key] for key in (store.ARM, store.NUMBER)}
                with tracker.recording(
                    trial.info.run_name,
                    "trial",
                    parent=parent,
                    parameters=_config(trial, changes).flat(),
                    tags=shared | own | {store.SOURCE: trial.info.run_id},
                ) as run:
                    for part in corpus.tests:
                        written = reports[trial.info.run_id, part.name]
                        scorecards.log_test(tracker, run, scorers[part.name], corpus, part, written)
                tracker.client.set_tag(trial.info.run_id, f"medcycle.evaluation.{name}", run)
            if base.score.labeller.startswith("file:"):
                warn(
                    "The constant and random controls are left out: label files do not cover them."
                )
            else:
                for part in corpus.tests:
                    scorecards.log_controls(tracker, parent, scorers[part.name], corpus, part)
    publish_tables(tracker, parent, out, name)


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
    pixels = ImageStore(corpus, config.image, cache).pixels([case.path for case in part.cases])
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


def _definition(sweep: Sweep, trials: list[Run], corpus: Corpus) -> dict[str, object]:
    arms = list(dict.fromkeys(trial.data.tags[store.ARM] for trial in trials))
    definition = replace(
        sweep.definition,
        arms=sorted(arms, key=[*sweep.definition.arms, *arms].index),
        seeds=sweep.definition.seeds if len(trials) > 1 else 1,
        search={},
        test_sets=[part.name for part in corpus.tests],
    )
    return asdict(definition)
