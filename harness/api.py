"""The documented functions of the package `medcycle`.

They import the model late: a half-made edit to it must not keep a sweep's snapshot from resuming.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence, Set
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import polars as pl
import yaml

from medcycle.errors import InputError, unknown_name
from medcycle.harness.disk.out import folder_name
from medcycle.harness.disk.record import Record
from medcycle.harness.disk.source import RunSnapshot
from medcycle.harness.plan.request import SWEEP_ONLY, Request, as_strings
from medcycle.harness.sweep.start import start
from medcycle.harness.tracking.location import open_reader

if TYPE_CHECKING:
    from medcycle.harness.scoring.report_pairs import Aligned
    from medcycle.model.reporter import Reporter

File = str | PathLike[str]
PluginNames = File | Sequence[File] | None


def train(**flags: Any) -> pl.DataFrame:
    """Trains and scores one model, and returns its row of `runs`.

    The keywords are the flags of `medcycle train`, such as `set={"loss.cm": 2}`. A trial that
    failed has the status `failed`, and a `cause`.
    """
    _check_keywords(flags, Request.model_fields.keys() - SWEEP_ONLY)
    return _run(Request.of(flags))


def sweep(space: File | Mapping[str, Any], **flags: Any) -> pl.DataFrame:
    """Runs a sweep, and returns its trials' rows of `runs`.

    The space is a name, a file, or a dict with a file's keys. The keywords are the flags of
    `medcycle sweep`.
    """
    _check_keywords(flags, Request.model_fields.keys())
    flags["address"] = flags.get("address") or os.environ.get("RAY_ADDRESS")
    if not as_strings(space):
        raise InputError("A sweep needs a search space: a name, a file or a dict.")
    if not isinstance(space, Mapping):
        return _run(Request.of({"space": space, **flags}))
    with TemporaryDirectory() as folder:
        file = Path(folder, f"{folder_name(flags.get('name') or 'sweep')}.yaml")
        plain = json.loads(json.dumps(dict(space), default=_plain))
        file.write_text(yaml.safe_dump(plain, sort_keys=False), encoding="utf-8")
        try:
            return _run(Request.of({"space": file, **flags}))
        except InputError as error:
            raise InputError(str(error).replace(str(file), "The space")) from None


def runs(out: File = "runs", *, tracking_uri: str | None = None) -> pl.DataFrame:
    """Returns a row for each trial under `out`, with its settings and scores, oldest first."""
    from medcycle.results.frame import trials_frame
    from medcycle.results.recorded.sweeps import all_sweeps

    return trials_frame(all_sweeps(open_reader(Path(out), tracking_uri))[::-1])


def cases(
    run: str,
    *,
    missed: str | Sequence[str] | None = None,
    invented: str | Sequence[str] | None = None,
    found: str | Sequence[str] | None = None,
    defect: str | Sequence[str] | None = None,
    test_set: str | None = None,
    out: File = "runs",
    tracking_uri: str | None = None,
) -> pl.DataFrame:
    """Returns a row for each case of a run, with what it found, missed and invented.

    `run` is SWEEP for its best trial, or SWEEP/TRIAL. Only cases that meet every condition stay.
    """
    from medcycle.results.tables.cases import cases_frame

    wanted = {"missed": missed, "invented": invented, "found": found, "defects": defect}
    conditions = {kind: as_strings(names) for kind, names in wanted.items()}
    return cases_frame(open_reader(Path(out), tracking_uri), run, test_set, conditions)


def load(
    model: File, *, runs: File = "runs", tracking_uri: str | None = None, plugin: PluginNames = None
) -> "Reporter":
    """Loads a trained model, with `report(image)` and `reports(images)`. It is not for diagnosis.

    `model` is a checkpoint's folder, an MLflow URI, SWEEP for its best trial, or SWEEP/TRIAL.
    All but the first are looked for under `runs`, a sweep's --out, or at `tracking_uri`.
    """
    from medcycle.harness.generating import load_model

    return load_model(model, Path(runs), tracking_uri, as_strings(plugin))


def score(
    predictions: Iterable[str],
    references: Iterable[str],
    *,
    patients: Iterable[object] | None = None,
    ids: Iterable[object] | None = None,
    labeller: str = "builtin",
    uncertain: str = "negative",
    protocol: str = "strict",
    training_reports: File | Iterable[str] | None = None,
    test_set: str | None = None,
    against: str | None = None,
    record: str | None = None,
    scorer: str | Sequence[str] | None = None,
    radeval: File | None = None,
    scores: File | Sequence[File] | None = None,
    cost: str | Sequence[str] | None = None,
    plugin: PluginNames = None,
    out: File = "runs",
    tracking_uri: str | None = None,
) -> dict[str, Any]:
    """Scores reports against references in the same order. Returns what `score --json` prints.

    Intervals resample the `patients`, if given. `against` needs the test set's `ids`, and so
    does a file of `scores` that holds no report text.
    """
    from medcycle.harness.scoring.report_files import read_reports
    from medcycle.harness.scoring.score import ScoreOptions, score_reports

    aligned = _aligned(predictions, references, ids, patients)
    if isinstance(training_reports, str | PathLike):
        training_reports = read_reports(Path(training_reports), "references")["report"]
    options = ScoreOptions(
        labeller=labeller,
        uncertain=uncertain,
        protocol=protocol,
        training=None if training_reports is None else _texts(training_reports, "training reports"),
        test_set=test_set,
        against=against,
        record=record,
        scorers=as_strings(scorer),
        radeval=None if radeval is None else Path(radeval),
        score_files=[Path(file) for file in as_strings(scores)],
        costs=as_strings(cost),
        plugins=as_strings(plugin),
        out=Path(out),
        tracking_uri=tracking_uri,
    )
    card, _ = score_reports(aligned, options)
    return json.loads(json.dumps(card))


def label(reports: Iterable[str], *, labeller: str = "builtin") -> pl.DataFrame:
    """Labels reports: a row each, and a column for each observation with 1, 0, -1 or null.

    -1 means uncertain, and null that the report does not mention the observation.
    """
    from medcycle.model.labels import load_labeller
    from medcycle.model.labels.label_file import label_table

    return label_table(load_labeller(labeller), _texts(reports, "reports"))


def _check_keywords(given: Iterable[str], known: Set[str]) -> None:
    for keyword in given:
        if keyword not in known:
            raise unknown_name("keyword", keyword, known)


def _run(request: Request) -> pl.DataFrame:
    """Runs a request, and returns the trials of its sweep. A dry run has none."""
    import torch

    threads = torch.get_num_threads()  # a trial changes them
    try:
        name, _ = start(request)
    except RunSnapshot as snapshot:
        _run_snapshot(snapshot, request.dry_run)
        name = snapshot.sweep.name
    finally:
        torch.set_num_threads(threads)

    from medcycle.results.frame import trials_frame
    from medcycle.results.recorded.sweeps import all_sweeps

    if request.dry_run:
        return trials_frame([])
    sweeps = all_sweeps(open_reader(request.out, request.tracking_uri))
    return trials_frame([sweep for sweep in sweeps if sweep.name == name][:1])


def _run_snapshot(snapshot: RunSnapshot, dry_run: bool) -> None:
    """Runs a sweep's snapshot in a process of its own, since this one may be a notebook's."""
    last_line = ""
    with subprocess.Popen(
        snapshot.command,
        env=snapshot.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        for last_line in process.stdout or ():
            sys.stdout.write(last_line)
    if process.returncode not in (0, 1):
        raise InputError(last_line.strip().removeprefix("Error: ")) from None
    if not dry_run and Record(snapshot.sweep).manifest().state != "finished":
        raise RuntimeError(f"The sweep is unfinished. {last_line.strip()}") from None


def _plain(value: Any) -> object:
    """Converts NumPy's numbers and arrays, ranges and paths to what JSON can hold."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, range) else str(value)


def _aligned(
    predictions: Iterable[str],
    references: Iterable[str],
    ids: Iterable[object] | None,
    patients: Iterable[object] | None,
) -> "Aligned":
    """Checks that the lists fit together. With ids, it sorts them by id, as the command does."""
    from medcycle.harness.scoring.report_pairs import Aligned

    written = _texts(predictions, "predictions")
    expected = _texts(references, "references")
    names = [str(name) for name in (range(len(expected)) if ids is None else ids)]
    groups = names if patients is None else _groups(patients)
    counts = {"predictions": len(written), "distinct ids": len(set(names)), "patients": len(groups)}
    for what, count in counts.items():
        if count != len(expected):
            raise InputError(f"There are {count} {what} for {len(expected)} references.")
    if ids is None:
        return Aligned(None, written, expected, groups)
    order = sorted(range(len(names)), key=names.__getitem__)
    return Aligned(
        *([column[row] for row in order] for column in (names, written, expected, groups))
    )


def _texts(given: Iterable[str], what: str) -> list[str]:
    """Checks that reports are an ordered collection of strings, and strips each."""
    from medcycle.model.data.readers.data_set import MAX_REPORT_CHARACTERS

    is_ordered = isinstance(given, Iterable) and not isinstance(given, str | Mapping | Set)
    texts = list(given) if is_ordered else []
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError(f"The {what} must be a list of strings, one for each report.")
    if any(len(text) > MAX_REPORT_CHARACTERS for text in texts):
        raise InputError(f"The {what} hold a report of over {MAX_REPORT_CHARACTERS:,} characters.")
    return [text.strip() for text in texts]


def _groups(patients: Iterable[object]) -> list[str]:
    """Names each row's group for resampling: its patient or, if that is blank, the row alone."""
    blank = ("", "None", "nan", "<NA>")
    return [
        f"row {row}" if str(one) in blank else f"patient {one}" for row, one in enumerate(patients)
    ]
