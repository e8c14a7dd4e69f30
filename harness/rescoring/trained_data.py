"""Reads a finished sweep's data again, and checks that it is the same."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from medcycle.errors import InputError, examples
from medcycle.harness.console import warn
from medcycle.harness.plan.data_flags import Sources, cache_folder, read_corpus
from medcycle.harness.rescoring.released_readers import ReleasedReaders
from medcycle.model.config.data import DataSettings
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.readers.index import read_data_sets
from medcycle.model.data.records import Corpus
from medcycle.model.methods import build_config
from medcycle.results import store
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep


def config_of(run: Run, changes: Mapping[str, str]) -> TrialConfig:
    return build_config({**run.settings, **changes}, stored=True)


def trained_data(
    sweep: Sweep,
    trials: Sequence[Run],
    given: Sources,
    settings: DataSettings,
    out: Path,
    cache: Path | None,
    *,
    new_images: bool,
) -> tuple[Corpus, dict[Run, list[str]]]:
    """The corpus, with any new test sets checked for leaks, and the reports that each trial saw."""
    recorded = Sources.from_json(sweep.run.tags[store.SOURCES])
    sources = replace(recorded, **{flag: paths for flag, paths in vars(given).items() if paths})
    former = [path for path in recorded.test if given.test and path.exists()]
    pairs = any(store.PAIRS_FROM in trial.tags for trial in sweep.trials)
    folder = cache_folder(cache, sources.paths)

    def read(**readers: Any) -> tuple[Corpus, dict[Run, list[str]]]:
        corpus = read_corpus(
            sources, folder, settings, former, trained=True, pairs=pairs, **readers
        )
        trained, tested, _ = corpus.fingerprint.split("-")
        then = sweep.run.tags[store.FINGERPRINT].split("-")
        if trained != then[0]:
            places = examples(replace(sources, test=()).paths) or "The phantom set"
            raise InputError(f"{places} is not the data that {sweep.name} trained on.")
        if tested != then[1] and not new_images:
            raise InputError(
                f"The test data is not the data that {sweep.name} was tested on. To score on it as "
                "it is now, name it with --test."
            )
        return corpus, {trial: _texts_seen(trial, corpus) for trial in trials}

    try:
        return read()
    except InputError as refusal:
        if not (released := ReleasedReaders.of(out / "sweeps" / sweep.name)):
            raise
        found = read(read=released, read_tests=read_data_sets if given.test else None)
        warn(
            f"The files are those that {sweep.name} used, but a reader has been mended since. They "
            f"are taken as they were read then. By today's readers: {refusal}"
        )
        return found


def _texts_seen(trial: Run, corpus: Corpus) -> list[str]:
    """The sweep's fingerprint does not vouch for a trial's pairs, or for a test set's training
    reports, among which a new split would hide a leak."""
    names = trial.tags[store.REPORTS_FROM]
    for name in names.split(","):
        if name not in corpus.report_sources:
            raise InputError(
                corpus.refused_reports.get(name)
                or f"{trial.name} trained on the {name} reports: pass them as --test."
            )
    inputs = Inputs(corpus, config_of(trial, {"data.reports": names}), corpus.cache)
    if names == corpus.main_reports.name and not inputs.config.pairs.share:
        return inputs.texts_seen
    if inputs.fingerprint != trial.tags[store.FINGERPRINT]:
        raise InputError(
            f"{trial.name} trained on {names}, and that data has changed, so a leak into "
            "test could not be found. Give it as it was."
        )
    return inputs.texts_seen
