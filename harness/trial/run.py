"""One trial, from wherever it stands to its end: train, keep the checkpoint that validates best,
write its reports. It runs in a Ray worker or, for `medcycle train`, in the driver.

Its files are written in this order, each atomically: the best checkpoint, the history, the last
checkpoint. So whichever exist after a crash, the history covers the last checkpoint, and the best
checkpoint is at least as good as any in the history.
"""

import shutil
import socket
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from medcycle.errors import InputError
from medcycle.harness.disk.storage import Place
from medcycle.harness.trial import gpu
from medcycle.harness.trial.faults import can_pass, is_device_error
from medcycle.harness.trial.messages import (
    BEST,
    HISTORY,
    KEY,
    LAST,
    MARK,
    REPORTS,
    Failure,
    Message,
    Outcome,
    Point,
    Reports,
    Trial,
    is_trained,
)
from medcycle.harness.trial.protocol import conventions, selection_metric
from medcycle.harness.trial.rivals import write_rivals
from medcycle.harness.trial.system_metrics import SystemMetrics
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.data.inputs import Inputs
from medcycle.model.data.records import Corpus
from medcycle.model.data.staging import staging_folder
from medcycle.model.files import written_atomically
from medcycle.model.interface.method import Method
from medcycle.model.methods import build_network, prepare
from medcycle.model.networks.devices import default_device
from medcycle.model.networks.pretrained import weights_file
from medcycle.model.scoring.ranking import Ranking
from medcycle.model.scoring.scorer import Scorer
from medcycle.model.training.compiling import CURE
from medcycle.model.training.loop_state import LoopState
from medcycle.model.training.tensor_files import read_header

SAMPLES = 12
Score = Callable[[list[str]], dict[str, float]]


def run_trial(trial: Trial, corpus: Corpus, cache: Path) -> Iterator[Message]:
    """Yields progress, and last the outcome or the failure."""
    try:
        _check_storage(trial)
        torch.set_num_threads(trial.config.train.threads)
        gpu.claim(trial.gpu_share)
        inputs = Inputs(corpus, trial.config, cache)
        if trial.rivals:
            yield write_rivals(inputs)
            return
        _remove_partial_files(trial.place)
        history = HISTORY.read(trial.place) or []
        with _validation(trial, inputs) as score:
            if not is_trained(history) and not _copied(trial):
                yield from _train(trial, inputs, history, score)
            trial.place.remove(LAST)
            gpu.release()
            outcome = _write_reports(trial, inputs, score)
        yield outcome
    except gpu.UnusableGpu as error:
        yield Failure(str(error), fatal=True, place=_raised_at(error))
    except gpu.SilentGpu as error:
        yield Failure(
            str(error), passing=True, device=True, card=gpu.card_name(), place=_raised_at(error)
        )
    except Exception as error:
        yield Failure(
            f"{type(error).__name__}: {error}",
            traceback.format_exc(),
            passing=can_pass(error),
            device=is_device_error(error),
            place=_raised_at(error),
        )


def _raised_at(error: Exception) -> str:
    """Names an exception's type and its innermost frame: `KeyError in learn (raises.py:12)`.

    It leaves out the message and the source line, since either may quote a report.
    """
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {frame.name} ({Path(frame.filename).name}:{frame.lineno})"


@contextmanager
def _validation(trial: Trial, inputs: Inputs) -> Iterator[Score]:
    val, also = inputs.corpus.val, trial.validated
    with Scorer(conventions(trial.config, inputs.vocabulary, val.name)) as scorer:
        scorer.remember_labels(val.references, inputs.cache)
        seen = inputs.texts_seen if "copied_share" in also else None
        yield lambda reports: scorer.quick(reports, val.references, also, seen)


def _check_storage(trial: Trial) -> None:
    if trial.shared and not MARK.read(trial.shared):
        raise OSError(
            f"{socket.gethostname()} does not see the driver's {trial.shared.root}. Mount it on "
            "every node, or start a new sweep with a shared --storage."
        )


def _remove_partial_files(place: Place) -> None:
    for partial in place.local.rglob(".*.*") if place.local else ():
        partial.unlink(missing_ok=True)


def _copied(trial: Trial) -> bool:
    """A copy, so that deleting one sweep never harms another."""
    twin, place = trial.twin, trial.place
    if not twin or KEY.read(twin) != trial.key:
        return False
    history = HISTORY.read(twin)
    with twin.reading(BEST) as file:
        if not (file and history and is_trained(history)):
            return False
        with place.writing() as folder, written_atomically(folder / BEST) as partial:
            shutil.copyfile(file, partial)
    HISTORY.write(place, history)
    return True


def _train(trial: Trial, inputs: Inputs, history: list[Point], score: Score) -> Iterator[Point]:
    config, place, val = trial.config, trial.place, inputs.corpus.val
    inputs, unstaged = _staged(inputs, trial.staging)
    torch.manual_seed(config.seed)
    network = build_network(config, len(inputs.vocabulary))
    prepared, state = prepare(inputs, network), _load(trial, network)
    network.to(device := default_device())
    likeness = inputs.likeness(pairs_only=network.pairs_only)
    history = [point for point in history if point.step <= state.step]
    with place.reading(BEST) as file:
        best = read_header(file)["validation"] if file else None
    reports: list[str] = []

    def validate() -> Mapping[str, float]:
        reports[:] = network.reports(inputs.case_column(val), inputs.vocabulary)
        return score(reports)

    rank = Ranking([selection_metric(config)], defect_limit=config.score.defect_limit).key
    system, saved_at = SystemMetrics(device), time.monotonic()
    for progress in network.learn(prepared, validate, state):
        scores = None if progress.validation is None else dict(progress.validation)
        if scores and (best is None or rank(scores) > rank(best)):
            best = scores
            checkpoint = Checkpoint(
                network=network,
                config=config,
                vocabulary=inputs.vocabulary,
                stage=progress.stage,
                epoch=progress.epoch,
                step=progress.step,
                validation=scores,
                likeness=likeness,
            )
            with place.writing() as folder:
                checkpoint.save((folder / BEST).parent)
        point = Point(
            **vars(replace(progress, validation=scores)),
            time=time.time(),
            best=best if scores else None,
            samples=reports[:SAMPLES] if scores else [],
            system=system.sample(),
            device=system.device_name,
            warning=f"{unstaged} {_eager_warning(network)}".strip(),
        )
        history.append(point)
        if scores or time.monotonic() - saved_at >= trial.checkpoint_seconds:
            HISTORY.write(place, history)
            if not is_trained(history):
                with place.writing() as folder:
                    state.save(network, folder / LAST)
            saved_at = time.monotonic()
        yield point


def _staged(inputs: Inputs, folder: str | None) -> tuple[Inputs, str]:
    """Or unchanged, with a warning: one node's full disk must not fail every trial sent there."""
    if not folder:
        return inputs, ""
    try:
        staged = replace(inputs, staging=staging_folder(folder))
        staged.image_column()
        if inputs.config.pairs.share:
            staged.pair_column()
    except (InputError, OSError) as error:
        return inputs, f"{socket.gethostname()} reads the shared cache, not a copy. {error}"
    return staged, ""


def _eager_warning(network: Method) -> str:
    why = getattr(network, "eager_because", "")
    return why and f"{socket.gethostname()} trains uncompiled, which is slower. {why} {CURE}"


def _load(trial: Trial, network: Method) -> LoopState:
    """The trial's own last checkpoint, else the one that it starts from, else ImageNet's."""
    with trial.place.reading(LAST) as file:
        if file:
            return LoopState.load(network, file)
    if trial.start:
        earlier = _chosen(trial.start)
        network.load_state_dict(earlier.network.state_dict())
        return LoopState(after_stage=earlier.stage)
    if weights := weights_file(trial.config.image):
        network.load_pretrained(weights)
    return LoopState()


def _chosen(place: Place) -> Checkpoint:
    with place.reading(BEST) as file:
        if not file:
            raise FileNotFoundError(f"{place.root} has lost {place.path}/{BEST}.")
        return Checkpoint.load(file.parent)


def _write_reports(trial: Trial, inputs: Inputs, score: Score) -> Outcome:
    chosen, corpus = _chosen(trial.place), inputs.corpus
    network, words = chosen.network.to(default_device()), chosen.vocabulary
    tests = {part.name: inputs.case_column(part) for part in corpus.tests if trial.tested}
    attended = {name: network.attended(images) for name, images in tests.items()}
    reports = Reports(
        val=network.reports(inputs.case_column(corpus.val), words),
        tests={name: network.reports(images, words) for name, images in tests.items()},
        attended={name: nodes for name, nodes in attended.items() if nodes},
    )
    REPORTS.write(trial.place, reports)
    KEY.write(trial.place, trial.key)
    validation = dict(chosen.validation)
    if set(trial.validated) - set(validation):  # a twin's sweep may have asked for fewer
        validation = score(reports.val) | validation
    return Outcome(epoch=chosen.epoch, validation=validation)
