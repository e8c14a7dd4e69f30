"""Runs the field's model-based scorers, through radeval in an environment of its own."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from medcycle.errors import InputError, unknown_name
from medcycle.model.scoring.corpus import Floats
from medcycle.registry import Addition


class RadevalMetric(NamedTuple):
    """How to ask radeval for one metric."""

    name: str  # as radeval takes it
    key: str  # in its result
    is_cost: bool = False


SCORERS = {
    # F1 of RadGraph-XL's entities, and of whether each has a relation.
    "radgraph_f1": RadevalMetric("radgraph", "radgraph_partial"),
    # The mean of the entities' F1 and the relations' F1, as inside RadCliQ.
    "radgraph_f1_radcliq": RadevalMetric("radgraph_radcliq", "radgraph_radcliq"),
    "radcliq": RadevalMetric("radcliq", "radcliq_v1", is_cost=True),
    "ratescore": RadevalMetric("ratescore", "ratescore"),
    "green": RadevalMetric("green", "green"),
    "radeval_bleu": RadevalMetric("bleu", "bleu"),  # it needs no weights, so it tests an install
}
# RaTEScore's spaCy cannot load under NumPy 2, nor the newest pyarrow, for GREEN, under NumPy 1.
INSTALL = "python -m venv DIR && DIR/bin/pip install radeval==2.2.1 'numpy<2' 'pyarrow<23'"


@contextmanager
def radeval_metrics(names: Sequence[str], environment: Path | None) -> Iterator[list[Addition]]:
    """Starts radeval with the named scorers, and yields them as metrics.

    One process loads their weights, and serves every call inside the block.
    """
    asked = {name: SCORERS.get(name) for name in sorted(name.strip().lower() for name in names)}
    chosen = {name: metric for name, metric in asked.items() if metric}
    for name in sorted(asked.keys() - chosen):
        raise unknown_name("scorer", name, SCORERS)
    if not chosen:
        yield []
        return
    with ExitStack() as stack:
        child = _Child(_python(environment), [metric.name for metric in chosen.values()], stack)
        yield [
            Addition(
                kind="metric",
                name=name,
                target=partial(child.score, metric),
                lower_is_better=metric.is_cost,
                version=f"radeval-{child.version}",
            )
            for name, metric in chosen.items()
        ]


def _python(environment: Path | None) -> Path:
    """Returns the path of an environment's Python.

    It is not resolved, since it links to a Python that has none of the environment's packages.
    """
    if environment is None:
        raise InputError(f"--scorer needs --radeval DIR. To make that environment: {INSTALL}")
    given = environment.expanduser().absolute()
    return given / "bin/python" if given.is_dir() else given


class _Child:
    """A radeval process, which takes questions and gives answers as lines of JSON."""

    def __init__(self, python: Path, metrics: list[str], stack: ExitStack) -> None:
        folder = Path(stack.enter_context(TemporaryDirectory()))  # GREEN writes where it runs
        self._python = python
        self._log = folder / "log"
        try:
            self._process = subprocess.Popen(
                [python, "-I", Path(__file__).with_name("radeval_child.py"), *metrics],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context(self._log.open("wb")),
                cwd=folder,
                text=True,
            )
        except OSError as error:
            raise InputError(f"--radeval: cannot run {python}: {error.strerror}.") from error
        stack.callback(self._process.communicate)
        stack.callback(self._process.kill)
        self.version = self._answer(f" It needs radeval and its scorers' weights: {INSTALL}")

    def score(
        self, metric: RadevalMetric, predictions: Sequence[str], references: Sequence[str]
    ) -> Floats:
        """Returns radeval's score of each report.

        All go at once, since RadCliQ weighs words by the whole set of references.
        """
        assert self._process.stdin
        question = json.dumps([metric.name, metric.key, [*predictions], [*references]])
        with suppress(BrokenPipeError):  # its log says why it ended
            print(question, file=self._process.stdin, flush=True)
        values = np.array(self._answer())
        if len(values) != len(references) or not np.isfinite(values).all():
            raise InputError(
                f"radeval's {metric.name} gave {np.isfinite(values).sum():,} finite numbers for "
                f"{len(references):,} reports."
            )
        return values

    def _answer(self, hint: str = "") -> Any:
        """Reads the process's next answer. If it has died, it raises with the end of its log."""
        assert self._process.stdout
        if line := self._process.stdout.readline():
            try:
                return json.loads(line)
            except ValueError as error:
                raise InputError(
                    f"--radeval: {self._python} printed {line[:60]!r}, which is no answer. Name "
                    "the environment's folder, not a script that starts it."
                ) from error
        status = self._process.wait()
        said = self._log.read_text(errors="replace").strip().splitlines()[-3:]
        raise InputError("\n".join([f"{self._python} ended with status {status}.{hint}", *said]))
