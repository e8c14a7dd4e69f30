"""One arm's Optuna study: it draws settings, remembers their scores, and holds ASHA's rungs."""

import warnings
import zlib
from collections.abc import Collection, Mapping
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, cast

import optuna
from optuna import distributions
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from medcycle.errors import InputError
from medcycle.harness.disk.record import Entry
from medcycle.harness.plan.plan import Plan
from medcycle.harness.plan.ranges import Draw
from medcycle.harness.plan.space import Range
from medcycle.harness.sweep.prior import Prior
from medcycle.model.config.settings import Value
from medcycle.model.files import written_atomically

FORMAT = 1
DRAWS = 100
PRIOR = "prior"  # the attribute that names an earlier sweep's trial
GP_START = 5  # finished trials before `gp` goes by the scores. Optuna waits for 10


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

    def __init__(
        self, plan: Plan, arm: str, storage: optuna.storages.BaseStorage, prior: Prior
    ) -> None:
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
        self._observe(prior)
        self._queue = [point for point in (self._ranges.first, *prior.best) if point]
        self._count = len(self._trials()) - len(self._trials(TrialState.WAITING))
        study.sampler = self._sampler()
        self._open = {
            trial.number: optuna.Trial(study, trial._trial_id)
            for trial in self._trials(TrialState.RUNNING)
        }

    def _sampler(self) -> BaseSampler:
        name = self._plan.space.sampler
        seed = self._plan.base.seed
        if name in ("random", "grid"):
            return _RepeatableRandom(seed)
        # A new seed at each start: the old one would draw its first points again.
        restart = zlib.crc32(f"{seed} {self._count}".encode())
        if name == "tpe":
            return TPESampler(seed=restart)
        return GPSampler(seed=restart, n_startup_trials=GP_START, warn_independent_sampling=False)

    def _observe(self, prior: Prior) -> None:
        """Adds the earlier sweeps' trials that the study lacks."""
        known = {trial.user_attrs.get(PRIOR) for trial in self._trials()}
        ranking = self._plan.ranking
        for one in (one for one in prior.observations if one.name not in known):
            defects = {"defects": ranking.excess(one.validation)}
            trial = optuna.trial.create_trial(
                params=one.drawn,
                distributions={name: self._distribution(name) for name in one.drawn},
                values=[one.validation[name] for name in self._plan.objectives],
                user_attrs={PRIOR: one.name},
                constraints=defects if ranking.defect_limit < 1 else None,
            )
            self._study.add_trial(trial)

    def draw(self, taken: Collection[int | None]) -> tuple[int, Draw] | None:
        """Returns a new trial's number and settings, or None at the end of a grid.

        Ranges that are each valid can still give a point that is not, such as an odd width. It is
        marked as failed, and another is drawn.
        """
        for attempt in count(1):
            # A trial that is open but not taken was being drawn when the driver died.
            trial = next((t for n, t in self._open.items() if n not in taken), None)
            trial = trial or self._ask(len(taken))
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

    def _ask(self, place: int) -> optuna.Trial | None:
        """Opens a new Optuna trial, fixed to the grid's next point or to any values that wait."""
        fixed = self._queue[place] if place < len(self._queue) else {}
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
        kind: Any = self._distribution(name)
        if bounds.choices:
            return cast(Value, trial.suggest_categorical(name, kind.choices))
        suggest = trial.suggest_int if self._ranges.is_whole(name) else trial.suggest_float
        return suggest(name, kind.low, kind.high, step=kind.step, log=kind.log)

    def _distribution(self, name: str) -> distributions.BaseDistribution:
        bounds = self._ranges.searched[name]
        if bounds.choices:
            return distributions.CategoricalDistribution(bounds.choices)
        low, high = map(float, bounds.extremes)
        if self._ranges.is_whole(name):
            step = int(bounds.step or 1)
            return distributions.IntDistribution(int(low), int(high), bounds.log, step)
        return distributions.FloatDistribution(low, high, bounds.log, bounds.step)


def _pruner(plan: Plan, arm: str) -> optuna.pruners.BasePruner:
    """Builds ASHA, if the space asks for it and the trials have a rung."""
    if plan.space.asha and (rungs := plan.rungs(arm)):
        return optuna.pruners.SuccessiveHalvingPruner(rungs[0], plan.space.asha.reduction)
    return optuna.pruners.NopPruner()


def open_studies(plan: Plan, folder: Path, priors: Mapping[str, Prior]) -> dict[str, Study]:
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
    return {arm: Study(plan, arm, storage, priors.get(arm, Prior())) for arm in plan.arms}
