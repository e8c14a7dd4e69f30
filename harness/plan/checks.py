"""Refuses a plan whose arms, ranges or table cannot work together."""

from typing import TYPE_CHECKING

from medcycle.errors import InputError, unknown_name
from medcycle.harness.plan.space import MAX_TRIALS, START_FROM
from medcycle.model.config.data import SWEEP_SETTINGS
from medcycle.model.config.trial import TrialConfig
from medcycle.model.methods import method_names
from medcycle.model.scoring.scorer import metric_names
from medcycle.registry import unknown

if TYPE_CHECKING:
    from medcycle.harness.plan.plan import Plan

SWEEP_WIDE = ("score.", "seed", "train.threads", *SWEEP_SETTINGS)
# Any other setting would be recorded for a model whose earlier stages never had it.
AFTER_A_CHECKPOINT = ("pairs.", "generate.", "train.validate_every")


def check_plan(plan: "Plan") -> None:
    """Raises an `InputError` if the plan's settings, arms, table or hardware do not fit."""
    space = plan.space
    _check_names(plan)
    each = map(plan.search_trials, plan.arms) if space.search else ()
    if max(sum(each), len(plan.arms) * space.seeds) > MAX_TRIALS:
        raise InputError(f"A sweep holds at most {MAX_TRIALS:,} trials.")
    plan.config({"seed": plan.seeds[-1]})
    if plan.base.score.labeller.startswith("file:"):
        raise InputError("A label file cannot label reports that are yet to be generated.")
    plan.known_configs()  # the ends of every range must be valid
    _check_arms(plan)
    _check_table(plan)
    plan.hardware.check(plan.base.train.threads)


def _check_names(plan: "Plan") -> None:
    """Refuses a setting given for one arm or method that must be the same for the sweep."""
    sections = tuple(f"{method}." for method in method_names())
    for name in (name for layer in plan.layers.layers for name in layer):
        if name.startswith(sections) and name.partition(".")[2].startswith((*SWEEP_WIDE, "method")):
            raise InputError(f"{name} cannot be set for one method: drop '{name.split('.')[0]}.'")
    for name in (*plan.space.search, *(name for arm in plan.arms.values() for name in arm.changes)):
        if name.startswith(sections):
            raise InputError(f"An arm has one method, so name {name} without it.")
        cuts_references = name == "text.min_count" and plan.base.score.protocol == "paper"
        if name.startswith(SWEEP_WIDE) or cuts_references:
            raise InputError(f"{name} must be the same for a whole sweep: give it under 'set'.")


def _check_arms(plan: "Plan") -> None:
    """Refuses two arms with the same settings, and an invalid `start_from`."""
    first_arm: dict[object, str] = {}
    for name, arm in plan.arms.items():
        searched = tuple(plan.ranges[name].searched) if plan.space.search else ()
        twin = first_arm.setdefault((plan.configs[name], arm.start_from, searched), name)
        if twin != name:
            raise InputError(f"The arms {twin} and {name} have the same settings.")
        if arm.start_from:
            _check_start(name, plan.configs[name], arm.start_from, plan.configs[arm.start_from])


def _check_start(name: str, config: TrialConfig, source: str, earlier: TrialConfig) -> None:
    """Refuses an arm that cannot go on from the checkpoint of the arm `source`."""
    before = earlier.flat()
    for key, value in config.flat().items():
        if before.get(key) != value and not key.startswith(AFTER_A_CHECKPOINT):
            raise InputError(f"{name} starts from {source}, so its {key} must be the same.")
    if earlier.pairs.share or not config.pairs.share:
        raise InputError(
            f"{name}: {START_FROM} goes on from an unpaired arm with pairs. Give {name} a "
            f"pairs.share above 0, and {source} none."
        )


def _check_table(plan: "Plan") -> None:
    """Refuses a table layout that names an unknown setting or metric."""
    settings = {name for config in (plan.base, *plan.configs.values()) for name in config.flat()}
    for name in (*plan.space.table.ticks, *plan.space.table.rows):
        if name not in settings:
            raise unknown_name("setting under 'table'", name, settings)
    known = list(metric_names())
    if plan.is_tested:
        known += [f"val/{name}" for name in metric_names()]
    for metric in plan.space.table.metrics:
        if metric not in known:
            raise unknown("metric" if plan.is_tested else "validation metric", metric, known)
