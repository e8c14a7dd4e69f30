"""Scores finished IU X-ray sweeps against MeSH terms, and counts their defective reports.

    python -m benchmarks.readable --data DIR [--out runs] SWEEP...

The built-in labeller both teaches these models and scores them, so this is a check that does not
depend on its labels of the references. MeSH terms were coded by people.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import polars as pl

from medcycle.harness.disk.record import Record
from medcycle.harness.plan.data_flags import Sources, cache_folder, read_corpus, read_data_set
from medcycle.model.data.corpus.parts import EvaluationSet
from medcycle.model.data.findings import unpack
from medcycle.model.data.text.observations import known_labels
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import POSITIVE
from medcycle.model.scoring.defects import RULES


def mesh_findings(data: Path, cache: Path, test: EvaluationSet) -> np.ndarray:
    """Returns the test cases' MeSH findings as [cases, 13], with NaN for an uncoded study."""
    cells = dict(read_data_set([data], cache).table.select("id", "labels").rows())
    coded = [cells[case.id] for case in test.cases]
    return known_labels([None if cell is None else unpack(cell) for cell in coded], "mesh")[:, 1:]


def figures(data: Path, out: Path, sweep: str) -> pl.DataFrame:
    """Returns a row for each trial: its agreement with MeSH, defect shares and distinct reports."""
    cache = cache_folder(None, [data])
    (test,) = read_corpus(Sources(data=data), cache).tests
    mesh = mesh_findings(data, cache, test)
    coded = ~np.isnan(mesh).any(axis=1)
    expected = mesh[coded] == 1
    rows = []
    folder = out / "sweeps" / sweep
    arms = {entry.number: entry.arm for entry in Record(folder).entries()}
    for file in sorted(folder.glob("trials/*/reports.json")):
        reports = json.loads(file.read_text())["tests"][test.name]
        stated = load_labeller().label(reports) == POSITIVE
        found = stated[coded, 1:]  # the first column is No Finding
        row = {
            "arm": arms[int(file.parent.name)],
            "MeSH: findings_f1": 2 * (found & expected).sum() / (found.sum() + expected.sum()),
            "MeSH: normal_recall": 1 - found[~expected.any(axis=1)].any(axis=1).mean(),
        }
        row |= {name: np.mean([*map(rule, reports)]) for name, rule in RULES.items()}
        row["abnormal, yet none of the 13"] = (~stated.any(axis=1)).sum()
        rows.append(row | {"distinct": len(set(reports)), "coded studies": coded.sum()})
    return pl.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description="Score sweeps' test reports against MeSH.")
    parser.add_argument("sweeps", nargs="+")
    parser.add_argument("--data", type=Path, required=True, help="IU X-ray")
    parser.add_argument("--out", type=Path, default=Path("runs"))
    given = parser.parse_args()
    for sweep in given.sweeps:
        table = figures(given.data, given.out, sweep)
        for (arm,), seeds in table.group_by("arm", maintain_order=True):
            for column in seeds.drop("arm"):
                spread = f" ± {column.std():.3f}" if len(column) > 1 else ""
                print(f"{sweep}/{arm}: {column.name:32} {column.mean():8.3f}{spread}")


if __name__ == "__main__":
    main()
