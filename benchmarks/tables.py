"""How long `medcycle tables` takes on a store of 2,000 runs.

    python -m benchmarks.tables [FOLDER]

The store holds a sweep for every table of both papers, over three seeds and on test sets of the
real sizes, and one search that makes up the rest. A FOLDER keeps it for the next time.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.invented_runs import InventedStore
from medcycle.results import store

RUNS = 2000
CASES = {"mimic_cxr": 3858, "iu_xray": 590}
SPACES = (
    *("paper_comparison", "ablation_losses", "ablation_representations"),
    *("pairs", "kgae_graph", "kgae_ablation"),
)
TABLES = """
import sys
from medcycle.harness.cli import main
try:
    main(sys.argv[1:])
finally:
    assert not {"torch", "ray"} & set(sys.modules)
"""
SEARCH_RUNS = """
import sys
from mlflow import MlflowClient
from medcycle.results.store import KIND, find_runs
find_runs(MlflowClient(sys.argv[1]), f"tags.`{KIND}` = 'trial'")
"""


def invent(out: Path) -> None:
    runs, finalists = InventedStore(CASES), {0: 0.7, 1: 0.6, 2: 0.5}
    for space in SPACES:
        runs.paper_sweep(space, seeds=3)
    runs.search("hyperparameters", RUNS - len(runs.records) - 1 - 2 * len(finalists), finalists)
    assert len(runs.records) == RUNS
    runs.save(out)


def seconds(script: str, *arguments: object) -> tuple[float, float]:
    """On the clock and on the CPU, from the start of Python."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-c", script, *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2])


def main() -> None:
    with TemporaryDirectory() as folder:
        out = Path(sys.argv[1] if sys.argv[1:] else folder).resolve()
        if not (out / store.DATABASE).exists():
            invent(out)
        tables = ["tables", "--out", out, "--to", Path(folder) / "tables"]
        times = {
            "MLflow's client lists the runs": seconds(SEARCH_RUNS, f"sqlite:///{out}/mlflow.db"),
            "tables --no-figures": seconds(TABLES, *tables, "--no-figures"),
            "tables": seconds(TABLES, *tables),
        }
    listing = next(iter(times.values()))[1]
    for name, (clock, cpu) in times.items():
        print(f"{name:32}{clock:6.1f} s {cpu:6.1f} s of CPU {cpu / listing:6.2f} x")


if __name__ == "__main__":
    main()
