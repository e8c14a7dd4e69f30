"""What the tables of finished IU X-ray sweeps leave out: F1 against MeSH, and the defect shares.

    python -m benchmarks.readable --data DIR [--out runs] SWEEP...

The built-in labeller teaches these models and scores them. MeSH terms were coded by people.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.compose import agreement, mesh_labels
from medcycle.harness.plan.data_flags import Sources, cache_folder, read_corpus
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import POSITIVE
from medcycle.model.scoring.defects import RULES


def figures(data: Path, out: Path, sweep: str) -> pl.DataFrame:
    """A row for each trial."""
    cache = cache_folder(None, [data])
    (test,) = read_corpus(Sources(data=data), cache).tests
    mesh, rows = mesh_labels(data, cache, test), []
    coded = ~np.isnan(mesh).any(axis=1)
    for file in sorted((out / "sweeps" / sweep).glob("trials/*/reports.json")):
        reports = json.loads(file.read_text())["tests"][test.name]
        found = load_labeller().label(reports) == POSITIVE  # the first column is No Finding
        row = agreement(np.array(reports)[coded].tolist(), mesh[coded] == 1, "MeSH")
        row |= {name: np.mean([*map(rule, reports)]) for name, rule in RULES.items()}
        row["abnormal, yet none of the 13"] = (~found.any(axis=1)).sum()
        rows.append(row | {"distinct": len(set(reports)), "coded studies": coded.sum()})
    return pl.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description="Score sweeps' test reports against MeSH.")
    parser.add_argument("sweeps", nargs="+")
    parser.add_argument("--data", type=Path, required=True, help="IU X-ray")
    parser.add_argument("--out", type=Path, default=Path("runs"))
    given = parser.parse_args()
    for sweep in given.sweeps:
        for column in figures(given.data, given.out, sweep):
            print(f"{sweep}: {column.name:32} {column.mean():8.3f} ± {column.std():.3f}")


if __name__ == "__main__":
    main()
