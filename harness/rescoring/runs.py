"""Scores finished runs again. The new scores go into runs of their own, linked to the old ones,
because a metric in MLflow has no room for a second signature."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import torch

from medcycle.errors import InputError, examples
from medcycle.harness.console import console, warn
from medcycle.harness.disk.out import new_sweep_folder
from medcycle.harness.disk.report_csv import in_order_of
from medcycle.harness.plan.data_flags import Sources, cache_folder, read_corpus
from medcycle.harness.rescoring.released_readers import ReleasedReaders
from medcycle.harness.tracking import scores
from medcycle.harness.tracking.client import Tracker
from medcycle.harness.tracking.tables import publish_tables
from medcycle.harness.trial.protocol import describe_changes, open_scorers
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.readers.index import read_data_sets
from medcycle.model.data.records import Corpus, EvaluationSet, ReportRecord
from medcycle.model.generation.write import evidence, generate
from medcycle.model.methods import build_config
from medcycle.model.networks.devices import default_device
from medcycle.model.scoring.scorer import Scorer
from medcycle.results import store
from medcycle.results.recorded.lookup import checkpoint_of, find_trials
from medcycle.results.recorded.readers import Record
from medcycle.results.recorded.sweeps import Sweep

CHANGEABLE = ("score.", "generate.", "data.iu_")
# An evaluation's runs inherit every tag of ours from their sources, but for these.
NOT_INHERITED = tuple(
    f"medcycle.{name}"
    for name in (
        *("key", "controls", "best_trial", "withheld_text", "evaluation."),
        *("signature.", "sacrebleu.", "references.", "zero_shot.", "papers_split.", "conventions."),
    )
)
Written = tuple[list[str], list[str] | None]  # the reports, and what the method attended to
Reports = dict[tuple[str, str], Written]  # by run id and test set


def evaluate_runs(
    tracker: Tracker,
    source: str,
    changes: Mapping[str, str],
    *,
    given: Sources,
    out: Path,
    name: str | None,
    cache: Path | None,
) -> None:
    """`given` holds new test sets, and training data that has moved."""
    sweep, trials = find_trials(tracker.reader, source)
    if sweep.definition.search and len(trials) > 1:
        # Best first, and without those that dropped out when the search was extended.
        order = [name for names in sweep.definition.finalists.values() for name in names]
        trials = [t for name in order for t in trials if t.tags.get(store.FINALIST_OF) == name]
    elif not sweep.definition.test_sets and len(trials) > 1:
        trials = []  # its arms were there to be chosen among
    _check(sweep, trials, source, changes)
    base = _config(sweep.run, changes)
    new_images = bool(given.test) or base.data != _config(sweep.run, {}).data

    def corpus_by(**readers: Any) -> Corpus:
        corpus = _corpus(sweep, source, given, base, cache, new_images, readers)
        for trial in trials:
            _trained_on(trial, corpus)
        return corpus

    try:
        corpus = corpus_by()
    except InputError as refusal:
        if not (released := ReleasedReaders.of(out / "sweeps" / sweep.name)):
            raise
        corpus = corpus_by(read=released, read_tests=read_data_sets if given.test else None)
        warn(
            f"The files are those that {sweep.name} used, but a reader has been mended since. They "
            f"are taken as they were read then. By today's readers: {refusal}"
        )

    with open_scorers(_first_arm(sweep, base), corpus) as scorers:
        # All that can fail on the user's input comes before anything is stored.
        reports: Reports = {}
        for trial, part in product(trials, corpus.tests):
            written = _reports(sweep, trial, changes, corpus, part, new_images)
            scorers[part.name].observations([*part.references, *written[0]])
            reports[trial.id, part.name] = written
        name = new_sweep_folder(out, name or f"{sweep.run.name}-evaluation").name
        parent = _record(tracker, name, sweep, trials, changes, corpus, scorers, reports)
    publish_tables(tracker, parent, out, name)


def _check(sweep: Sweep, trials: list[Record], source: str, changes: Mapping[str, str]) -> None:
    if store.SOURCE in sweep.run.tags:
        raise InputError(f"{source} is itself an evaluation. Name the sweep that trained it.")
    if not trials:
        raise InputError(
            "Scoring a whole search on test would let the test split choose. Choose on "
            f"validation, and name that trial: {source}/TRIAL."
        )
    for key in changes:
        if not key.startswith(CHANGEABLE):
            raise InputError(
                f"{key} cannot change after training; score.*, generate.* and data.iu_* can."
            )
        if len({trial.params.get(key) for trial in trials}) > 1:
            raise InputError(f"{key} is what tells the arms of {source} apart, so it must stay.")


def _first_arm(sweep: Sweep, base: TrialConfig) -> TrialConfig:
    """With the vocabulary that cut the sweep's references, whichever trials are scored now."""
    definition = sweep.definition
    arm = next(arm for arm in definition.arms if arm not in definition.skipped)
    values = {**sweep.run.params, **definition.changes.get(arm, {})}
    for run in (run for run in (*sweep.trials, *sweep.deleted) if run.tags[store.ARM] == arm):
        own = {**run.params, "data.reports": run.tags[store.REPORTS_FROM]}
        drawn = json.loads(run.tags.get(store.DRAWN, "{}"))
        values |= {name: value for name, value in own.items() if name not in drawn}
    return base.updated({name: values[name] for name in ("data.reports", "text.min_count")})


def _corpus(
    sweep: Sweep,
    source: str,
    given: Sources,
    base: TrialConfig,
    cache: Path | None,
    new_images: bool,
    readers: Mapping[str, Any],
) -> Corpus:
    """The sweep's own training data, which new test sets are checked against for leaks."""
    recorded = Sources.from_json(sweep.run.tags[store.SOURCES])
    sources = replace(recorded, **{flag: paths for flag, paths in vars(given).items() if paths})
    former = [path for path in recorded.test if given.test and path.exists()]
    pairs = any(store.PAIRS_FROM in trial.tags for trial in sweep.trials)
    cache = cache_folder(cache, sources.paths)
    corpus = read_corpus(sources, cache, base.data, former, trained=True, pairs=pairs, **readers)
    trained, tested, _ = corpus.fingerprint.split("-")
    then = sweep.run.tags[store.FINGERPRINT].split("-")
    if trained != then[0]:
        places = examples(replace(sources, test=()).paths) or "The phantom set"
        raise InputError(f"{places} is not the data that {source} trained on.")
    if tested != then[1] and not new_images:
        raise InputError(
            f"The test data is not the data that {source} was tested on. To score on it as it is "
            "now, name it with --test."
        )
    return corpus


def _trained_on(trial: Record, corpus: Corpus) -> Sequence[ReportRecord]:
    """Every report that the trial saw. The sweep's fingerprint does not vouch for its pairs, or for
    a test set's training reports, among which a new split would hide a leak."""
    names = trial.tags[store.REPORTS_FROM]
    for name in names.split(","):
        if name not in corpus.report_sources:
            raise InputError(
                dict(corpus.refused_reports).get(name)
                or f"{trial.name} trained on the {name} reports: pass them as --test."
            )
    inputs = Inputs(corpus, _config(trial, {"data.reports": names}), corpus.cache)
    if names == corpus.main_reports.name and not inputs.config.pairs.share:
        return corpus.reports
    if inputs.fingerprint != trial.tags[store.FINGERPRINT]:
        raise InputError(
            f"{trial.name} trained on {names}, and that data has changed, so a leak into "
            "test could not be found. Give it as it was."
        )
    return [*inputs.reports, *(ReportRecord(study=p.study, text=p.text) for p in inputs.pairs)]


def _record(
    tracker: Tracker,
    name: str,
    sweep: Sweep,
    trials: list[Record],
    changes: Mapping[str, str],
    corpus: Corpus,
    scorers: Mapping[str, Scorer],
    reports: Reports,
) -> str:
    """Writes the evaluation as a sweep of its own, and gives that run's id."""
    base, alone = _config(sweep.run, changes), len(trials) == 1
    drawn = json.loads(trials[0].tags.get(store.DRAWN, "{}")) if alone else {}
    drawn = {k: f"{v:.4g}" if isinstance(v, float) else v for k, v in drawn.items()}
    described = [sweep.run.tags.get(store.CHANGES), describe_changes({**drawn, **changes})]
    shared = {
        store.SWEEP: name,
        store.DATA: corpus.description,
        store.SYNTHETIC: store.parameter_text(corpus.synthetic),
        store.CHANGES: ", ".join(filter(None, described)),
    }
    tags = _inherited(sweep.run) | shared
    with tracker.recording(name, "sweep", parameters=base.flat(), tags=tags) as parent:
        tracker.client.log_dict(parent, _definition(sweep, trials, corpus), store.DEFINITION)
        tested = [run for run in sweep.trials if run.tags.get(store.ROLE) != "search"]
        failed = [run for run in tested if run.status != "FINISHED"]
        for trial in trials if alone else trials + failed:
            tags = _inherited(trial) | shared | _test_tags(trial, corpus)
            tags |= {store.ARM: _arm(sweep, trial, alone), store.ROLE: "arm"}
            details: dict[str, Any] = {
                "parent": parent,
                "parameters": _config(trial, changes).flat(),
                "tags": tags,
            }
            if trial.status != "FINISHED":
                run = tracker.start(trial.name, "trial", **details)
                tracker.end(run, "FAILED", "Its training did not finish.")
                continue
            console.print(f"Scoring {trial.name}")
            with tracker.recording(trial.name, "trial", **details) as run:
                seen = _trained_on(trial, corpus)
                for part in corpus.tests:
                    texts, nodes = reports[trial.id, part.name]
                    scorer = scorers[part.name]
                    scores.log_test(
                        tracker, run, scorer, corpus, part, texts, attended=nodes, trained_on=seen
                    )
            tracker.client.set_tag(trial.id, f"medcycle.evaluation.{name}", run)
        if base.score.labeller.startswith("file:"):
            warn("The controls are left out: label files do not cover them.")
        else:
            first = Inputs(corpus, _config(trials[0], changes), corpus.cache)
            scores.log_controls(tracker, parent, scorers, first)
    return parent


def _inherited(run: Record) -> dict[str, str]:
    tags = {
        name: value
        for name, value in run.tags.items()
        if name.startswith("medcycle.") and not name.startswith(NOT_INHERITED)
    }
    return tags | {store.SOURCE: run.id}


def _test_tags(trial: Record, corpus: Corpus) -> dict[str, str]:
    seen, tags = trial.tags.get(store.REPORTS_FROM, "").split(","), {}
    for part in corpus.tests:
        zero_shot = part.zero_shot and part.name not in seen
        tags[store.zero_shot_tag(part.name)] = store.parameter_text(zero_shot)
        tags[store.papers_split_tag(part.name)] = store.parameter_text(part.papers)
        if part.conventions:
            tags[f"medcycle.conventions.{part.name}"] = part.conventions
    return tags


def _config(trial: Record, changes: Mapping[str, str]) -> TrialConfig:
    return build_config({**trial.params, **changes})


def _reports(
    sweep: Sweep,
    trial: Record,
    changes: Mapping[str, str],
    corpus: Corpus,
    part: EvaluationSet,
    new_images: bool,
) -> Written:
    """The stored reports where they still hold, and else new ones from the checkpoint."""
    config = _config(trial, changes)
    if not new_images and config.generate == _config(trial, {}).generate:
        stored = sweep.reports(trial, part.name)
        if stored is not None:
            ids, name = [case.id for case in part.cases], trial.name
            nodes = None
            if "attended" in stored:
                nodes = in_order_of(ids, stored.select("id", report="attended"), name)
            return in_order_of(ids, stored, name), nodes
    console.print(f"Generating with {trial.name}")
    with checkpoint_of(sweep.reader, trial) as folder:
        checkpoint = Checkpoint.load(folder)
    torch.set_num_threads(config.train.threads)
    # Pixels even for a frozen backbone: the checkpoint holds its weights, and a hub may not.
    pixels = Inputs(corpus, config, corpus.cache).case_column(part, pixels=True)
    network = checkpoint.network.to(default_device())
    written = generate(network, pixels, checkpoint.vocabulary, config)
    return written, evidence(network, pixels, config)


def _arm(sweep: Sweep, trial: Record, alone: bool) -> str:
    """A search's finalists become arms, each named after the trial whose settings it reruns."""
    if not sweep.definition.search:
        return trial.tags[store.ARM]
    return trial.name if alone else trial.tags[store.FINALIST_OF]


def _definition(sweep: Sweep, trials: list[Record], corpus: Corpus) -> dict[str, object]:
    definition = replace(sweep.definition, test_sets=[part.name for part in corpus.tests])
    if (alone := len(trials) == 1) or definition.search:
        arms = list(dict.fromkeys(_arm(sweep, trial, alone) for trial in trials))
        definition = replace(definition, arms=arms, search={}, objectives=[], finalists={})
        definition = replace(definition, seeds=1 if alone else definition.seeds, skipped={})
    return asdict(definition)
