"""The words that go with a measured table: its caveats, and how its figures were made."""

from collections.abc import Sequence

from medcycle.errors import examples
from medcycle.results import store
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep

PAPERS_LABELLER = "|labeller:file-chexpert-"  # in a signature: the CheXpert labeller's output


def data_of(sweep: Sweep) -> str:
    data = sweep.run.tags[store.DATA]
    return f"{data} (synthetic)" if sweep.synthetic and "synthetic" not in data.lower() else data


def incomplete(sweep: Sweep) -> str:
    return "" if sweep.ran_to_its_end else " The sweep is incomplete."


def caveats(sweeps: Sequence[Sweep], runs: Sequence[Run]) -> list[str]:
    shares = [float(run.params.get("pairs.share", 0)) for run in runs]
    paired = f"{'Every run' if all(shares) else 'Some rows'} trained on image-report pairs."
    return [*[paired] * any(shares), *{incomplete(sweep).strip() for sweep in sweeps} - {""}]


def changes(sweep: Sweep) -> str:
    """The settings that all its runs share. `seed` is only where their seeds start."""
    given = sweep.run.tags.get(store.CHANGES, "").split(", ")
    return ", ".join(change for change in given if not change.startswith("seed="))


def setup(sweep: Sweep, runs: Sequence[Run]) -> str:
    """Data, preset, recipe, protocol, labeller and translator."""
    tags, sources = sweep.run.tags, runs or [sweep.run]
    changed = f" with {given}" if (given := changes(sweep)) else ""
    protocols = sorted({run.settings["score.protocol"] for run in sources})
    labellers = sorted(set(map(_labeller, sources)))
    translators = sorted({run.tags.get(store.TRANSLATOR, "") for run in sources} - {""})
    return (
        f"{data_of(sweep)}. "
        f"Preset {tags[store.PRESET]}, recipe {tags[store.RECIPE]}{changed}, "
        f"protocol {' and '.join(protocols)}, labeller {' and '.join(labellers)}"
        + (f", translator {' and '.join(translators)}." if translators else ".")
    )


def _labeller(run: Run) -> str:
    signatures = (text for tag, text in run.tags.items() if tag.startswith(store.signature_tag("")))
    if any(PAPERS_LABELLER in signature for signature in signatures):
        return "CheXpert"
    return run.settings["score.labeller"].partition(":")[0]


def seeds(runs: Sequence[Run]) -> str:
    found = sorted({int(run.params["seed"]) for run in runs})
    return f"Seed{'s' * (len(found) > 1)} {examples(found, 10)}." if found else ""


def measured(sweep: Sweep, runs: Sequence[Run]) -> str:
    chosen = f"Checkpoints are chosen by validation {sweep.definition.objective}"
    parts = [
        setup(sweep, runs),
        seeds(runs),
        f"{chosen}. The best constant is also chosen on validation.",
    ]
    return " ".join(filter(None, parts))
