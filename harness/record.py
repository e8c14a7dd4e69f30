"""The durable record of a sweep's trials: its Optuna study. Tune only runs what it says."""

from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from medcycle.errors import InputError
from medcycle.harness.plan import Plan
from medcycle.harness.trial import Trial

FORMAT = 1
SEARCH_ARM = "search"
DRAWS = 100


class TrialRecord:
    def __init__(self, plan: Plan, folder: Path) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._plan, self._folder = plan, folder
        self._asked: dict[int, optuna.Trial] = {}
        self._study = optuna.create_study(
            storage=f"sqlite:///{folder / 'study.db'}",
            study_name=folder.name,
            direction="maximize",
            sampler=optuna.samplers.TPESampler(seed=plan.base.seed),
        )
        self._study.set_user_attr("format", FORMAT)
        self._study.set_user_attr("settings", plan.base.flat())
        self._study.set_user_attr("space", plan.space.model_dump())
        self._study.set_user_attr("data_fingerprint", plan.corpus.fingerprint)
        self._distributions: dict[str, BaseDistribution] = {}
        first: dict[str, float] = {}
        for name, bounds in plan.space.search.items():
            whole = type(plan.base.flat()[name]) is int
            self._distributions[name] = (
                IntDistribution(int(bounds.low), int(bounds.high), log=bounds.log)
                if whole
                else FloatDistribution(bounds.low, bounds.high, log=bounds.log)
            )
            if bounds.first is not None:
                first[name] = round(bounds.first) if whole else bounds.first
        if first:
            self._study.enqueue_trial(first)
        # Seed by seed, so that a sweep cut short still has a whole table.
        for seed in range(plan.base.seed, plan.base.seed + plan.space.seeds):
            for arm in plan.space.arms:
                self._study.enqueue_trial({}, user_attrs={"arm": arm, "seed": seed})

    def next_trial(self) -> Trial:
        """Marks the next trial as running."""
        asked = self._ask()
        self._asked[asked.number] = asked
        arm = asked.user_attrs.get("arm", SEARCH_ARM)
        if fixed := "arm" in asked.user_attrs:
            seed = asked.user_attrs["seed"]
            name, changes = f"{arm}-seed{seed}", {**self._plan.space.arms[arm], "seed": seed}
        else:
            name, changes = f"trial-{asked.number}", asked.params
        return Trial(
            number=asked.number,
            name=name,
            arm=arm,
            config=self._plan.config(changes),
            folder=self._folder / "trials" / f"{asked.number:04}",
            tested=fixed,
        )

    def _ask(self) -> optuna.Trial:
        """Ranges that are each valid can still draw a point that is not, such as an odd width."""
        for _ in range(DRAWS):
            asked = self._study.ask(self._distributions)
            try:
                self._plan.config(asked.params)
                return asked
            except InputError as error:
                cause = str(error)
                asked.set_user_attr("cause", cause)
                self._study.tell(asked, state=TrialState.FAIL)
        raise InputError(f"The search drew {DRAWS} invalid settings in a row. The last: {cause}")

    def complete(self, trial: Trial, value: float) -> None:
        self._study.tell(self._asked.pop(trial.number), value)

    def fail(self, trial: Trial, cause: str) -> None:
        self._asked[trial.number].set_user_attr("cause", cause)
        self._study.tell(self._asked.pop(trial.number), state=TrialState.FAIL)
