"""The functions of the package `medcycle`: the commands' code, with their flags as keywords."""

import json
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import polars as pl
import typer
import yaml

from medcycle.errors import InputError, unknown_name
from medcycle.harness import plugins
from medcycle.harness.disk.record import Record
from medcycle.harness.disk.source import RunSnapshot
from medcycle.harness.tracking.reading import open_reader
from medcycle.model.data.data_set import MAX_REPORT_CHARACTERS
from medcycle.results.frame import trials_frame
from medcycle.results.recorded.sweeps import all_sweeps

if TYPE_CHECKING:
    from medcycle.model.reporter import Reporter

File = str | PathLike[str]
PluginNames = File | Sequence[File] | None


def train(**flags: Any) -> pl.DataFrame:
    """As `medcycle train`, with its flags as keywords, such as `set={"loss.cm": 2}`.

    It gives the trial as `runs` does. A trial that failed has the status `failed`, and a `cause`.
    """
    return _run("train", flags)


def sweep(space: File | Mapping[str, Any], **flags: Any) -> pl.DataFrame:
    """As `medcycle sweep`, likewise. The space is a name, a file, or a dict as a file has it."""
    if not isinstance(space, Mapping):
        return _run("sweep", {"space": space, **flags})
    from medcycle.harness.disk.out import folder_name

    with TemporaryDirectory() as folder:
        file = Path(folder, f"{folder_name(flags.get('name') or 'sweep')}.yaml")
        plain = json.loads(json.dumps(dict(space), default=_plain))
        file.write_text(yaml.safe_dump(plain, sort_keys=False), encoding="utf-8")
        try:
            return _run("sweep", {"space": file, **flags})
        except InputError as error:
            raise InputError(str(error).replace(str(file), "The space")) from None


def runs(out: File = "runs", *, tracking_uri: str | None = None) -> pl.DataFrame:
    """A row for each trial under `out`, with its settings and scores. The latest sweep is last."""
    return trials_frame(all_sweeps(open_reader(Path(out), tracking_uri))[::-1])


def load(
    model: File, *, runs: File = "runs", tracking_uri: str | None = None, plugin: PluginNames = None
) -> "Reporter":
    """A trained model, with `report(image)` and `reports(images)`. For research, not for diagnosis.

    `model` is a checkpoint's folder, an MLflow URI, SWEEP for its best trial, or SWEEP/TRIAL.
    All but the first are looked for under `runs`, a sweep's --out, or at `tracking_uri`.
    """
    from medcycle.harness.reporting.trained_models import load_model

    return load_model(model, Path(runs), tracking_uri, _listed(plugin))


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
    """What `medcycle score --json` prints, of two lists in one order.

    Intervals resample the `patients`, if given. `against` needs the test set's `ids`, and so
    does a file of `scores` that holds no report text.
    """
    from medcycle.harness.disk.report_files import read_reports
    from medcycle.harness.rescoring.files import Aligned, score_reports
    from medcycle.harness.rescoring.other_tools import other_tools

    written, expected = _texts(predictions, "predictions"), _texts(references, "references")
    names = [str(name) for name in (range(len(expected)) if ids is None else ids)]
    groups = names if patients is None else _groups(patients)
    for what, given in {"predictions": written, "ids": {*names}, "patients": groups}.items():
        if len(given) != len(expected):
            distinct = "distinct " * (what == "ids")
            raise InputError(
                f"There are {len(given)} {distinct}{what} for {len(expected)} references."
            )
    columns = [names, written, expected, groups]
    if ids is not None:  # in the command's order, which its intervals depend on
        order = sorted(range(len(names)), key=names.__getitem__)
        columns = [[column[row] for row in order] for column in columns]
    if isinstance(training_reports, str | PathLike):
        training_reports = read_reports(Path(training_reports), "references")["report"]
    aligned = Aligned(None if ids is None else columns[0], *columns[1:])
    files = [*map(Path, _listed(scores))]
    environment = None if radeval is None else Path(radeval)
    with (
        plugins.named(_listed(plugin)),
        other_tools(_listed(scorer), environment, files, _listed(cost), aligned),
    ):
        card = score_reports(
            aligned,
            labeller=labeller,
            uncertain=uncertain,
            protocol=protocol,
            training=None
            if training_reports is None
            else _texts(training_reports, "training reports"),
            test_set=test_set,
            against=against,
            record=record,
            out=Path(out),
            tracking_uri=tracking_uri,
        )
    return json.loads(json.dumps(card))


def label(reports: Iterable[str], *, labeller: str = "builtin") -> pl.DataFrame:
    """A row for each report, and a column for each observation: 1, 0, -1 (uncertain) or null."""
    from medcycle.model.labels import load_labeller
    from medcycle.model.labels.table import label_table

    return label_table(load_labeller(labeller), _texts(reports, "reports"))


def _run(name: str, flags: Mapping[str, Any]) -> pl.DataFrame:
    from medcycle.harness.cli import app
    from medcycle.harness.commands.sweep import TrialsFailed

    command: Any = typer.main.get_group(app).commands[name]
    arguments = list(_arguments(command, flags))
    try:
        with _own_threads(), command.make_context(name, list(arguments)) as context:
            recorded = command.invoke(context)
    except typer.BadParameter as error:
        raise InputError(error.format_message()) from None
    except TrialsFailed as failure:
        recorded = failure.sweep
    except RunSnapshot as snapshot:  # in a process of its own, since this one may be a notebook's
        line, environment = snapshot.command([name, *arguments])
        with subprocess.Popen(
            line, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as other:
            last = ""
            for last in other.stdout or ():
                sys.stdout.write(last)
        if other.returncode not in (0, 1):
            raise InputError(last.strip().removeprefix("Error: ")) from None
        if (
            not flags.get("dry_run")
            and Record(snapshot.source.parent).manifest().state != "finished"
        ):
            raise RuntimeError(f"The sweep is unfinished. {last.strip()}") from None
        recorded = None if flags.get("dry_run") else snapshot.source.parent.name
    if not recorded:
        return trials_frame([])
    sweeps = all_sweeps(open_reader(Path(flags.get("out") or "runs"), flags.get("tracking_uri")))
    return trials_frame([sweep for sweep in sweeps if sweep.name == recorded][:1])


def _arguments(command: Any, flags: Mapping[str, Any]) -> Iterator[str]:
    options = {option.opts[0][2:].replace("-", "_"): option for option in command.params}
    for key, value in flags.items():
        if key not in options:
            raise unknown_name("keyword", key, options)
        flag = options[key].opts[0]
        if options[key].is_flag:
            yield from [flag] if value else []
        elif isinstance(value, Mapping) and key == "set":
            from medcycle.harness.plan.yaml_files import dotted

            yield from (f"{flag}={name}={given}" for name, given in dotted(value).items())
        elif len(listed := _listed(value)) > 1 and not options[key].multiple:
            raise InputError(f"{key} takes one value, not {value!r}.")
        else:
            yield from (f"{flag}={item}" for item in listed)


@contextmanager
def _own_threads() -> Iterator[None]:
    """A trial sets torch's number of threads, which the caller should keep."""
    import torch

    before = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _listed(given: object) -> list[str]:
    items = given if isinstance(given, list | tuple) else [given]
    return [str(item) for item in items if item is not None]


def _plain(value: Any) -> object:
    """Of NumPy's numbers, ranges and paths."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, range) else str(value)


def _texts(given: Iterable[str], what: str) -> list[str]:
    texts = (
        []
        if isinstance(given, str | Mapping | Set) or not isinstance(given, Iterable)
        else list(given)
    )
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError(f"The {what} must be a list of strings, one for each report.")
    if any(len(text) > MAX_REPORT_CHARACTERS for text in texts):
        raise InputError(f"The {what} hold a report of over {MAX_REPORT_CHARACTERS:,} characters.")
    return [text.strip() for text in texts]


def _groups(patients: Iterable[object]) -> list[str]:
    """Rows without a patient are not all one patient."""
    blank = ("", "None", "nan", "<NA>")
    return [
        f"row {row}" if str(one) in blank else f"patient {one}" for row, one in enumerate(patients)
    ]
