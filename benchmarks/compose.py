"""Method `compose` on IU X-ray's image half, cross-validated, and on its validation split.

    python -m benchmarks.compose --data DIR [--seeds 5] [--set KEY=VALUE] [--reports FILE]

It never opens the test split.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from medcycle.harness.plan.data_flags import Sources, cache_folder, read_corpus, read_data_set
from medcycle.harness.plan.settings import Layers, parse_assignments, settings_in
from medcycle.model.compose.network import Compose
from medcycle.model.data.corpus.parts import Corpus, EvaluationSet
from medcycle.model.data.corpus.selection import select
from medcycle.model.data.findings import unpack
from medcycle.model.data.prepare import evaluation_inputs, prepare
from medcycle.model.data.text.observations import known_labels
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, POSITIVE
from medcycle.model.scoring.defects import RULES
from medcycle.model.scoring.scorer import Scorer


def mesh_labels(data: Path, cache: Path, part: EvaluationSet) -> np.ndarray:
    """[cases, 13], with NaN for a study that nobody coded."""
    cells = dict(read_data_set([data], cache).table.select("id", "labels").rows())
    coded = [cells[case.id] for case in part.cases]
    return known_labels([None if cell is None else unpack(cell) for cell in coded], "mesh")[:, 1:]


def agreement(reports: list[str], expected: np.ndarray, name: str) -> dict[str, float]:
    found = load_labeller().label(reports)[:, 1:] == POSITIVE
    return {
        f"{name}: findings_f1": 2 * (found & expected).sum() / (found.sum() + expected.sum()),
        f"{name}: normal_recall": 1 - found[~expected.any(axis=1)].any(axis=1).mean(),
    }


def measure(corpus: Corpus, config: Any, mesh: np.ndarray) -> tuple[dict[str, float], list[str]]:
    network, val = Compose(config, None, None), corpus.val
    selection = select(corpus, config)
    data = prepare(selection, config, network.needs(selection))
    learned, scorer = network.fit(data), Scorer(meteor=False)
    # An image whose label gives no side has no held-out chance of one, so is told of none.
    held_out = learned.composer.reports(learned.held_out)
    figures = agreement(held_out, data.images.labels[learned.rows, 1:] == 1, "folds, MeSH")
    said = learned.held_out > learned.composer.thresholds
    questions = learned.composer.questions
    for group in ("", "kind", "size", "side", "site"):
        own = [q.group == group and (group or q.subject not in FINDINGS) for q in questions]
        right = learned.answers[said & np.array(own, bool)]
        figures[f"folds, MeSH: {group or 'incidental'} stated"] = len(right)
        figures[f"folds, MeSH: {group or 'incidental'} right"] = right.sum() / max(len(right), 1)
    reports = network.reports(evaluation_inputs(val, config.image, corpus.cache))
    coded = ~np.isnan(mesh).any(axis=1)
    figures |= agreement(np.array(reports)[coded].tolist(), mesh[coded] == 1, "validation, MeSH")
    figures |= agreement(reports, scorer.observations(val.references)[:, 1:], "validation")
    scores = scorer.quick(reports, val.references)
    figures |= {f"validation: {name}": scores[name] for name in ("findings_lift", "bleu_4")}
    figures |= {f"validation: {k}": np.mean([*map(rule, reports)]) for k, rule in RULES.items()}
    return figures | {"validation: distinct reports": len(set(reports))} | learned.chosen, reports


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure compose without the test split.")
    parser.add_argument("--data", type=Path, required=True, help="IU X-ray")
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--set", action="append", help="on top of preset study; it must be frozen")
    parser.add_argument("--reports", type=Path, help="a CSV file for the last seed's reports")
    given = parser.parse_args()
    cache = cache_folder(given.cache, [given.data])
    corpus = replace(read_corpus(Sources(data=given.data), cache), tests=())
    mesh = mesh_labels(given.data, cache, corpus.val)
    layers = Layers([settings_in("preset", "study"), parse_assignments(given.set, None)])
    configs = [layers.config({"method": "compose", "seed": seed}) for seed in range(given.seeds)]
    figures, reports = zip(*(measure(corpus, c, mesh) for c in configs), strict=True)
    for name in figures[0]:
        values = [one[name] for one in figures]
        print(f"{name:40} {np.mean(values):8.3f}  ({min(values):.3f} to {max(values):.3f})")
    if given.reports:
        columns = {"report": reports[-1], "reference": corpus.val.references}
        pl.DataFrame(columns).write_csv(given.reports)


if __name__ == "__main__":
    main()
