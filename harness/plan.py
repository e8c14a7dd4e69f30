"""Turns a request into a checked plan. Every mistake that can be found before training is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from medcycle.errors import InputError, unknown_name
from medcycle.harness import yaml_files
from medcycle.harness.hardware import Hardware, detect
from medcycle.harness.sources import Sources, cache_folder, read_corpus
from medcycle.harness.spaces import MAX_TRIALS, Space
from medcycle.model.config import NO_WEIGHTS, TrialConfig
from medcycle.model.data.records import Corpus
from medcycle.model.methods import build_config
from medcycle.model.scoring.scorer import QUICK_METRICS, Scorer
from medcycle.model.settings import Value

DEFAULT_RECIPE = "paper_cycled"
# With fewer, the paper's 15 epochs of batch 128 are too few steps to train anything.
IMAGES_FOR_PAPER_PRESET = 20_000


@dataclass(frozen=True, kw_only=True)
class Plan:
    space_name: str
    space: Space
    preset: str
    recipe: str
    changes: Mapping[str, object]  # what the space and the flags change in those two
    base: TrialConfig
    sources: Sources
    corpus: Corpus
    cache: Path
    hardware: Hardware

    @property
    def trial_count(self) -> int:
        return self.space.trials if self.space.search else len(self.space.arms) * self.space.seeds

    @property
    def slots(self) -> int:
        return min(self.trial_count, self.hardware.slots(self.base.train.threads))

    def config(self, changes: Mapping[str, object]) -> TrialConfig:
        return _config({**self.base.flat(), **changes})

    def known_configs(self) -> list[TrialConfig]:
        """Each arm's configuration, or those at the two ends of each searched range."""
        return [self.config(changes) for changes in (*self.space.arms.values(), *self._ends())]

    def _ends(self) -> Iterator[dict[str, Value]]:
        for name, bounds in self.space.search.items():
            for end in (bounds.low, bounds.high):
                yield {name: int(end) if end.is_integer() else end}


def make_plan(
    space_name: str,
    space: Space,
    *,
    sources: Sources | None = None,
    preset: str | None = None,
    recipe: str | None = None,
    protocol: str | None = None,
    assignments: Sequence[str] | None = None,
    seeds: int | None = None,
    trials: int | None = None,
    cache: Path | None = None,
) -> Plan:
    """Later settings win: the preset, the recipe, the space's `set`, the flags, and last an arm."""
    space, flags = _resized(space, seeds, trials), parse_assignments(assignments, protocol)
    recipe = recipe or DEFAULT_RECIPE
    above_preset = _settings_in("recipe", recipe) | space.set | flags
    if both := sorted(flags.keys() & space.search.keys()):
        raise InputError(f"{both[0]} is searched by {space_name}, so --set cannot fix it.")
    sources = sources or Sources()
    hardware, cache = detect(), cache_folder(cache, sources.paths)
    corpus = read_corpus(sources, cache)
    preset = preset or _default_preset(corpus, hardware)
    plan = Plan(
        space_name=space_name,
        space=space,
        preset=preset,
        recipe=recipe,
        changes=space.set | flags,
        base=_config(_settings_in("preset", preset) | above_preset),
        sources=sources,
        corpus=corpus,
        cache=cache,
        hardware=hardware,
    )
    _check_trials(plan)
    _check_table(plan)
    return plan


def parse_assignments(assignments: Sequence[str] | None, protocol: str | None) -> dict[str, str]:
    values = {"score.protocol": protocol} if protocol else {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not '{assignment}'.")
        values[name.strip()] = value
    return values


def _config(values: Mapping[str, object]) -> TrialConfig:
    """With absolute paths, since Ray's trials change directory."""
    config = build_config(values)
    weights, paths = Path(config.image.weights).expanduser(), {}
    if config.image.weights != NO_WEIGHTS and weights.exists():
        paths["image.weights"] = str(weights.absolute())
    kind, _, checkpoint = config.score.labeller.partition(":")
    if kind == "chexbert" and checkpoint:
        paths["score.labeller"] = f"{kind}:{Path(checkpoint).expanduser().absolute()}"
    return config.updated(paths)


def _settings_in(kind: str, name: str) -> dict[str, object]:
    return yaml_files.dotted(yaml_files.read(yaml_files.find(kind, name)))


def _resized(space: Space, seeds: int | None, trials: int | None) -> Space:
    space = space.model_copy(
        update={"seeds": seeds or space.seeds, "trials": trials or space.trials}
    )
    if space.search and space.seeds > 1:
        raise InputError("A search runs each trial with one seed. Use --trials to lengthen it.")
    if space.arms and trials:
        raise InputError("--trials is for searches. Fixed arms are repeated with --seeds.")
    if max(space.trials, len(space.arms) * space.seeds) > MAX_TRIALS:
        raise InputError(f"A sweep holds at most {MAX_TRIALS:,} trials.")
    return space


def _default_preset(corpus: Corpus, hardware: Hardware) -> str:
    if corpus.synthetic:
        return "demo"
    return "paper" if hardware.gpus and corpus.image_count >= IMAGES_FOR_PAPER_PRESET else "cpu"


def _check_trials(plan: Plan) -> None:
    configs, space = plan.known_configs(), plan.space
    plan.config({"seed": plan.base.seed + space.seeds - 1})
    for name in (*space.search, *(name for arm in space.arms.values() for name in arm)):
        cuts_references = name == "text.min_count" and plan.base.score.protocol == "paper"
        if name.startswith("score.") or name in ("seed", "train.threads") or cuts_references:
            raise InputError(f"{name} must be the same for a whole sweep: give it under 'set'.")
    first_arm: dict[TrialConfig, str] = {}
    for arm, config in zip(space.arms, configs, strict=False):
        if first_arm.setdefault(config, arm) != arm:
            raise InputError(f"The arms {first_arm[config]} and {arm} have the same settings.")
    if plan.base.score.labeller.startswith("file:"):
        raise InputError("A label file cannot label reports that are yet to be generated.")


def _check_table(plan: Plan) -> None:
    for name in plan.space.table.ticks:
        if name not in plan.base.flat():
            raise unknown_name("setting under table.ticks", name, plan.base.flat())
    known = set(QUICK_METRICS)
    if plan.space.arms:
        texts = plan.corpus.val.references[:2]
        scores = Scorer(meteor=False).score(texts, texts, training_reports=texts)
        known |= {"meteor", *scores.metrics}
    for metric in plan.space.table.metrics:
        if metric not in known:
            raise unknown_name("metric" if plan.space.arms else "validation metric", metric, known)
