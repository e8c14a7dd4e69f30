"""The words under a measured table: how its figures were made, and how to read it."""

from collections.abc import Sequence

from medcycle.errors import examples
from medcycle.results import store
from medcycle.results.recorded.readers import Run
from medcycle.results.recorded.sweeps import Sweep

PAPERS_LABELLER = "|labeller:file-chexpert-"  # in a signature: the CheXpert labeller's output
DEFINITIONS = {
    "ce_f1": "F1 is a macro average over the observations.",
    "micro_f1_5": "F1-5 is a micro average over the five findings of the CheXpert competition.",
    "radcliq": "RadCliQ is a cost: lower is better.",
    "findings_f1": "Findings F1 is a micro average without No Finding.",
    "findings_lift": "Lift is its margin over shuffled images.",
}


def data_of(sweep: Sweep) -> str:
    data = sweep.run.tags[store.DATA]
    return f"{data} (synthetic)" if sweep.synthetic and "synthetic" not in data.lower() else data


def incomplete(sweep: Sweep) -> str:
    return "" if sweep.ran_to_its_end else " The sweep is incomplete."


def setup(sweep: Sweep, runs: Sequence[Run]) -> str:
    """Data, preset, recipe, protocol, labeller and translator."""
    tags, sources = sweep.run.tags, runs or [sweep.run]
    changed = f" with {tags[store.CHANGES]}" if tags.get(store.CHANGES) else ""
    protocols = sorted({run.params["score.protocol"] for run in sources})
    labellers = sorted(set(map(_labeller, sources)))
    translators = sorted({run.tags.get(store.TRANSLATOR, "") for run in sources} - {""})
    shares = [float(run.params.get("pairs.share", 0)) for run in runs]
    paired = ""
    if any(shares):
        which = "Every run" if all(shares) else "Some rows"
        paired = f" {which} trained on image-report pairs."
    return (
        f"{data_of(sweep)}.{paired} "
        f"Preset {tags[store.PRESET]}, recipe {tags[store.RECIPE]}{changed}, "
        f"protocol {' and '.join(protocols)}, labeller {' and '.join(labellers)}, "
        f"translator {' and '.join(translators) or 'none'}.{incomplete(sweep)}"
    )


def _labeller(run: Run) -> str:
    signatures = (text for tag, text in run.tags.items() if tag.startswith(store.signature_tag("")))
    if any(PAPERS_LABELLER in signature for signature in signatures):
        return "CheXpert"
    return run.params["score.labeller"].partition(":")[0]


def seeds(runs: Sequence[Run]) -> str:
    found = sorted({int(run.params["seed"]) for run in runs})
    if len(found) > 1:
        return f"Mean ± standard deviation over n of the seeds {examples(found, 10)}."
    return f"One seed ({found[0]}), so nothing shows how another would do." if found else ""


def measured(sweep: Sweep, runs: Sequence[Run], metrics: Sequence[str], full: str) -> str:
    """`full` names what the rows are tested against, if anything."""
    parts = [
        setup(sweep, runs),
        f"Test scores of the checkpoints with the best validation {sweep.definition.objective}.",
        seeds(runs),
        f"* The paired test separates it from {full} at 95%, uncorrected." if full else "",
        *(text for metric, text in DEFINITIONS.items() if metric in metrics),
        "The controls are chosen on validation.",
    ]
    return " ".join(filter(None, parts))
