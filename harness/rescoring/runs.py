"""Scores finished runs again. The new scores go into runs of their own, linked to the old ones,
because a metric in MLflow has no room for a second signature."""

import json
import shlex
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch

from medcycle.errors import InputError, examples
from medcycle.harness.console import console, warn
from medcycle.harness.disk.out import new_sweep_folder
from medcycle.harness.disk.report_files import in_order_of
from medcycle.harness.plan.data_flags import Sources
from medcycle.harness.rescoring.trained_data import config_of, trained_data
from medcycle.harness.scoring.controls import ScoredControls, score_all_controls
from medcycle.harness.scoring.trials import Scored, open_scorers, score_trial
from medcycle.harness.tracking.client import Tracker
from medcycle.harness.tracking.sweep_runs import SweepRuns
from medcycle.harness.tracking.tables import publish_tables
from medcycle.harness.tracking.tags import tested_tags
from medcycle.harness.trial.messages import Reports
from medcycle.harness.trial.protocol import describe_changes
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.records import Corpus
from medcycle.model.methods import method_names
from medcycle.model.networks.devices import default_device
from medcycle.model.scoring.scorer import lower_is_better
from medcycle.registry import additions
from medcycle.results import store
from medcycle.results.recorded.lookup import checkpoint_of, find_trials
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep

CHANGEABLE = ("score.", "generate.", "data.iu_")
# An evaluation's runs inherit every tag of ours from their sources, but for these.
NOT_INHERITED = tuple(
    f"medcycle.{name}"
    for name in (
        *("key", "controls", "best_trial", "withheld_", "evaluation.", "summary", "winner"),
        *("signature.", "sacrebleu.", "references.", "zero_shot.", "papers_split.", "conventions."),
    )
)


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
    base = config_of(sweep.run, changes)
    new_images = bool(given.test) or base.data != config_of(sweep.run, {}).data
    corpus, seen = trained_data(sweep, trials, given, base.data, out, cache, new_images=new_images)

    # All that can fail on the user's input comes before anything is stored.
    scored, controls = {}, []
    with open_scorers(_first_arm(sweep, base), corpus) as scorers:
        for trial in trials:
            written = _reports(sweep, trial, changes, corpus, new_images)
            console.print(f"Scoring {trial.name}")
            scored[trial] = score_trial(scorers, corpus, written, seen[trial])
        _check_imported(scored)
        if base.score.labeller.startswith("file:"):
            warn("The controls are left out: label files do not cover them.")
        else:
            first = Inputs(corpus, config_of(trials[0], changes), corpus.cache)
            controls = score_all_controls(scorers, first)
    name = new_sweep_folder(out, name or f"{sweep.name}-evaluation").name
    parent = _record(tracker, name, sweep, changes, corpus, scored, controls)
    publish_tables(tracker, parent, out, name)


def _check(sweep: Sweep, trials: list[Run], source: str, changes: Mapping[str, str]) -> None:
    if store.SOURCE in sweep.run.tags:
        raise InputError(f"{source} is itself an evaluation. Name the sweep that trained it.")
    if not trials:
        raise InputError(
            "Scoring a whole search on test would let the test split choose. Choose on "
            f"validation, and name that trial: {source}/TRIAL."
        )
    lacking = [name for name in sweep.definition.plugin_metrics if name not in additions("metric")]
    lacking += [m for m in sorted({t.params["method"] for t in trials}) if m not in method_names()]
    if lacking:
        flags = (
            f"--plugin {shlex.quote(name)}" for name in json.loads(sweep.run.tags[store.PLUGINS])
        )
        raise InputError(
            f"{source} needs {lacking[0]} from a plug-in, which is never run unasked. If you trust "
            f"it, pass {' '.join(flags)}"
        )
    for key in changes:
        if not key.startswith(CHANGEABLE):
            raise InputError(
                f"{key} cannot change after training; score.*, generate.* and data.iu_* can."
            )
        if len({trial.params.get(key) for trial in trials}) > 1:
            raise InputError(f"{key} is what tells the arms of {source} apart, so it must stay.")
        if all(_is_idle(key, {**trial.params, **changes}) for trial in trials):
            warn(f"{key} changes nothing for {source}, whose models do not read it.")


def _check_imported(scored: Mapping[Run, list[Scored]]) -> None:
    results = [(trial, one) for trial, by_set in scored.items() for one in by_set]
    for name in additions("metric"):
        lacking = [f"{t.name} on {s.test.name}" for t, s in results if name not in s.scores.metrics]
        if lacking and len(lacking) == len(results):
            raise InputError(
                f"No --scores file with {name} holds the reports of one of these runs."
            )
        if lacking:
            warn(f"No --scores file holds {name} for {examples(lacking)}.")


def _is_idle(key: str, settings: Mapping[str, str]) -> bool:
    draws = settings.get("generate.draws", "0") != "0"
    if key in ("generate.beam_size", "generate.length_penalty") and draws:
        return True
    return {
        "generate.min_tokens": not draws,
        "generate.threshold": settings.get("cues.classifier") == "linear",
        "score.defect_limit": True,  # the checkpoint is chosen already
    }.get(key, key.startswith("generate.") and settings["method"] == "compose")


def _first_arm(sweep: Sweep, base: TrialConfig) -> TrialConfig:
    """With the vocabulary that cut the sweep's references, whichever trials are scored now."""
    definition = sweep.definition
    arm = next(arm for arm in definition.arms if arm not in definition.skipped)
    values = {**sweep.run.settings, **definition.changes.get(arm, {})}
    for run in (run for run in (*sweep.trials, *sweep.deleted) if run.tags[store.ARM] == arm):
        own = {**run.params, "data.reports": run.tags[store.REPORTS_FROM]}
        drawn = json.loads(run.tags.get(store.DRAWN, "{}"))
        values |= {name: value for name, value in own.items() if name not in drawn}
    return base.updated({name: values[name] for name in ("data.reports", "text.min_count")})


def _record(
    tracker: Tracker,
    name: str,
    sweep: Sweep,
    changes: Mapping[str, str],
    corpus: Corpus,
    scored: Mapping[Run, list[Scored]],
    controls: list[ScoredControls],
) -> str:
    """Writes the evaluation as a sweep of its own, and gives that run's id."""
    trials, alone = list(scored), len(scored) == 1
    drawn = json.loads(trials[0].tags.get(store.DRAWN, "{}")) if alone else {}
    drawn = {k: f"{v:.4g}" if isinstance(v, float) else v for k, v in drawn.items()}
    described = [sweep.run.tags.get(store.CHANGES), describe_changes({**drawn, **changes})]
    shared = {
        store.SWEEP: name,
        store.DATA: corpus.description,
        store.SYNTHETIC: store.parameter_text(corpus.synthetic),
        store.CHANGES: ", ".join(filter(None, described)),
    }
    if store.PLUGINS in tracker.code:  # the inherited tag names those that trained
        shared["medcycle.scoring_plugins"] = tracker.code[store.PLUGINS]
    tested = [run for run in sweep.trials if run.tags.get(store.ROLE) != "search"]
    failed = [run for run in tested if run.status != "FINISHED" and not alone]
    base, status = config_of(sweep.run, changes), "FAILED"
    runs = SweepRuns(tracker, name, uuid.uuid4().hex, base, _inherited(sweep.run) | shared)
    try:
        runs.define(_definition(sweep, trials, corpus))
        for trial in trials + failed:
            tags = (
                _inherited(trial)
                | shared
                | {store.ARM: _arm(sweep, trial, alone), store.ROLE: "arm"}
            )
            tags |= tested_tags(corpus.tests, trial.tags.get(store.REPORTS_FROM, "").split(","))
            run = runs.open_trial(trial.name, config_of(trial, changes), tags)
            if trial in failed:
                tracker.end(run, "FAILED", "Its training did not finish.")
                continue
            runs.write_tests(run, scored[trial])
            tracker.end(run, "FINISHED")
            tracker.client.set_tag(trial.id, f"medcycle.evaluation.{name}", run)
        runs.write_controls(controls)
        status = "FINISHED"
    finally:
        runs.close(status)
    return runs.run


def _inherited(run: Run) -> dict[str, str]:
    tags = {
        name: value
        for name, value in run.tags.items()
        if name.startswith("medcycle.") and not name.startswith(NOT_INHERITED)
    }
    return tags | {store.SOURCE: run.id}


def _reports(
    sweep: Sweep, trial: Run, changes: Mapping[str, str], corpus: Corpus, new_images: bool
) -> Reports:
    """The stored reports where they still hold, and else new ones from the checkpoint."""
    config, written = config_of(trial, changes), Reports(val=[], tests={}, attended={})
    unchanged = not new_images and config.generate == config_of(trial, {}).generate
    for part in corpus.tests:
        if unchanged and (stored := sweep.reports(trial, part.name)) is not None:
            ids = [case.id for case in part.cases]
            reports, nodes = in_order_of(ids, stored, trial.name), None
            if "attended" in stored:
                nodes = in_order_of(ids, stored.select("id", report="attended"), trial.name)
        else:
            console.print(f"Generating with {trial.name}")
            with checkpoint_of(sweep.reader, trial) as folder:
                checkpoint = Checkpoint.load(folder, changes)
            torch.set_num_threads(config.train.threads)
            # Pixels even for a frozen backbone: the checkpoint holds its weights.
            pixels = Inputs(corpus, config, corpus.cache).case_column(part, pixels=True)
            network = checkpoint.network.to(default_device())
            reports = network.reports(pixels, checkpoint.vocabulary)
            nodes = network.attended(pixels)
        written.tests[part.name] = reports
        written.attended.update({part.name: nodes} if nodes else {})
    return written


def _arm(sweep: Sweep, trial: Run, alone: bool) -> str:
    """A search's finalists become arms, each named after the trial whose settings it reruns."""
    if not sweep.definition.search:
        return trial.tags[store.ARM]
    return trial.name if alone else trial.tags[store.FINALIST_OF]


def _definition(sweep: Sweep, trials: list[Run], corpus: Corpus) -> store.Definition:
    definition = replace(
        sweep.definition,
        test_sets=[part.name for part in corpus.tests],
        metrics=list(dict.fromkeys([*sweep.definition.metrics, *additions("metric")])),
        plugin_metrics=list(additions("metric")),
        lower_is_better=lower_is_better(),
    )
    if (alone := len(trials) == 1) or definition.search:
        arms = list(dict.fromkeys(_arm(sweep, trial, alone) for trial in trials))
        definition = replace(definition, arms=arms, search={}, objectives=[], finalists={})
        definition = replace(definition, seeds=1 if alone else definition.seeds, skipped={})
    return definition
