"""One arm's Optuna study: it draws settings, remembers their scores, and holds ASHA's rungs."""

import warnings
import zlib
from collections.abc import Collection, Mapping
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, cast

import optuna
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from medcycle.errors import InputError
from medcycle.harness.disk.record import Entry
from medcycle.harness.plan.plan import Plan
from medcycle.harness.plan.ranges import Draw
from medcycle.harness.plan.space import Range
from medcycle.model.config.settings import Value
from medcycle.model.files import written_atomically

FORMAT = 1
DRAWS = 100


class _RepeatableRandom(RandomSampler):
    """A random sampler whose draws are the same after a restart.

    A value follows from the seed, the trial's number and the setting's name alone.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._seed = seed

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, name: str, distribution: Any
    ) -> Any:
        own = RandomSampler(zlib.crc32(f"{self._seed} {trial.number} {name}".encode()))
        return own.sample_independent(study, trial, name, distribution)


class Study:
    """Draws settings for one arm's search, and tells Optuna how they scored."""

    def __init__(self, plan: Plan, arm: str, storage: optuna.storages.BaseStorage) -> None:
        self._plan = plan
        self._arm = arm
        self._ranges = plan.ranges[arm]
        self._study = study = optuna.create_study(
            storage=storage,
            study_name=arm,
            directions=[
                "maximize" if plan.ranking.sign(name) > 0 else "minimize"
                for name in plan.objectives
            ],
            pruner=_pruner(plan, arm),
            load_if_exists=True,
        )
        study.set_user_attr("format", FORMAT)
        study.set_metric_names(plan.objectives)
        self._count = len(self._trials()) - len(self._trials(TrialState.WAITING))
        # A new seed at each start: the old one would draw its first points again.
        restart = zlib.crc32(f"{plan.base.seed} {self._count}".encode())
        tpe = plan.space.sampler == "tpe"
        study.sampler = TPESampler(seed=restart) if tpe else _RepeatableRandom(plan.base.seed)
        self._open = {
            trial.number: optuna.Trial(study, trial._trial_id)
            for trial in self._trials(TrialState.RUNNING)
        }

    def draw(self, taken: Collection[int | None]) -> tuple[int, Draw] | None:
        """Returns a new trial's number and settings, or None at the end of a grid.

        Ranges that are each valid can still give a point that is not, such as an odd width. It is
        marked as failed, and another is drawn.
        """
        for attempt in count(1):
            # A trial that is open but not taken was being drawn when the driver died.
            trial = next((t for n, t in self._open.items() if n not in taken), None)
            trial = trial or self._ask(is_first=not taken)
            if not trial:
                break
            try:
                point = self._ranges.draw(partial(self._suggest, trial))
                self._plan.config({**self._ranges.fixed, **point})
                return trial.number, point
            except InputError as error:
                self._close(trial.number, str(error), state=TrialState.FAIL)
                if attempt == DRAWS and self._plan.space.sampler != "grid":
                    raise InputError(
                        f"The search drew {DRAWS} invalid settings in a row. The last: {error}"
                    ) from error
        return None

    def should_stop(self, number: int, epoch: int, scores: Mapping[str, float]) -> bool:
        """Reports a validation score to ASHA. Returns True if the trial should stop."""
        if len(self._plan.objectives) > 1 or number not in self._open:
            return False
        if self._plan.ranking.excess(scores):  # it must not crowd a readable trial out of a rung
            return False
        self._open[number].report(scores[self._plan.objectives[0]], epoch)
        return self._open[number].should_prune()

    def tell(self, number: int, entry: Entry) -> None:
        """Tells Optuna how a trial ended. It does nothing if the trial may still be resumed."""
        if entry.state == "finished" and entry.validation:
            if number in self._open and self._plan.ranking.defect_limit < 1:  # for TPE to shun
                excess = self._plan.ranking.excess(entry.validation)
                self._open[number].set_constraint("defects", excess)
            self._close(number, values=[entry.validation[name] for name in self._plan.objectives])
        elif entry.state == "stopped":
            self._close(number, state=TrialState.PRUNED)
        elif entry.state == "failed" and not entry.passing:  # Optuna cannot reopen a trial
            self._close(number, entry.cause, state=TrialState.FAIL)

    def _close(self, number: int, cause: str | None = None, **result: Any) -> None:
        if trial := self._open.pop(number, None):
            if cause is not None:
                trial.set_user_attr("cause", cause)
            self._study.tell(trial, **result)

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False, states=states or None)

    def _ask(self, is_first: bool) -> optuna.Trial | None:
        """Opens a new Optuna trial, fixed to the next grid point or the `first` values, if any."""
        fixed = self._ranges.first if is_first else {}
        if self._plan.space.sampler == "grid":
            if self._count == len(self._ranges.grid):
                return None
            fixed = self._ranges.grid[self._count]
        if fixed and not self._trials(TrialState.WAITING):
            self._study.enqueue_trial(fixed)
        trial = self._study.ask()
        self._open[trial.number] = trial
        self._count += 1
        return trial

    def _suggest(self, trial: optuna.Trial, name: str, bounds: Range) -> Value:
        if bounds.choices:
            return cast(Value, trial.suggest_categorical(name, bounds.choices))
        low, high = map(float, bounds.extremes)
        if self._ranges.is_whole(name):
            step = int(bounds.step or 1)
            return trial.suggest_int(name, int(low), int(high), step=step, log=bounds.log)
        return trial.suggest_float(name, low, high, step=bounds.step, log=bounds.log)


def _pruner(plan: Plan, arm: str) -> optuna.pruners.BasePruner:
    """Builds ASHA, if the space asks for it.

    The first rung is no earlier than the first validation, so one score never passes two rungs.
    """
    if not (asha := plan.space.asha):
        return optuna.pruners.NopPruner()
    configs = [plan.configs[arm], *map(plan.config, plan.ranges[arm].extremes())]
    first_rung = max(asha.first_epoch, *(config.train.validate_every for config in configs))
    return optuna.pruners.SuccessiveHalvingPruner(first_rung, asha.reduction)


def open_studies(plan: Plan, folder: Path) -> dict[str, Study]:
    """Opens a study for each arm of a search, all in one database. Fixed arms have none."""
    if not plan.space.search:
        return {}
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # It warns of a repeated report, which is what a resumed trial makes, and of its newer parts.
    warnings.filterwarnings("ignore", "The reported value is ignored")
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
    file = folder / "study.db"
    if not file.exists():
        with written_atomically(file) as partial_file:  # a half-made schema could not be opened
            optuna.storages.RDBStorage(f"sqlite:///{partial_file}").engine.dispose()
    storage = optuna.storages.get_storage(f"sqlite:///{file}")
    return {arm: Study(plan, arm, storage) for arm in plan.arms}
