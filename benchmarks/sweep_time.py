"""A sweep of eight trials beside the same work in a plain process pool.

Both start as new processes on full caches, and are timed from outside. Both train eight seeds on
the phantom set at preset `demo`, score them on test, and score the controls. Only the sweep has
Ray, MLflow, a record to resume from, tables and a logged model.
"""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from medcycle.harness.disk.storage import Place
from medcycle.harness.plan.plan import make_plan
from medcycle.harness.plan.request import Request
from medcycle.harness.scoring.trials import open_scorers
from medcycle.harness.trial.messages import REPORTS, Outcome, Trial
from medcycle.harness.trial.run import run_trial, write_image_controls
from medcycle.model.data.corpus.parts import Corpus
from medcycle.model.data.prepare import training_vocabulary
from medcycle.model.scoring.controls import score_controls, score_shuffled

TRIALS = 8
SPACE = f"arms: {{full: {{}}}}\nseeds: {TRIALS}\n"


def measure(preset: str = "demo") -> dict[str, float]:
    """Times the pool and then the sweep. Raises an error if their scores differ on a CPU."""
    import polars as pl

    with TemporaryDirectory() as folder:
        Path(folder, "eight.yaml").write_text(SPACE)
        flags = ["--space", "eight.yaml", "--cache", "cache", "--preset", preset]
        # From the scratch folder, but with the code that this runs from.
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).resolve().parents[1])}
        run = partial(
            subprocess.run, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE
        )

        def seconds(*arguments: str) -> float:
            began = time.perf_counter()
            run([sys.executable, "-m", *arguments])
            return time.perf_counter() - began

        seconds("medcycle", "prepare", *flags)
        pool = seconds(__name__, preset)
        sweep = seconds("medcycle", "sweep", *flags)
        trials = json.loads(Path(folder, "pool.json").read_text())
        swept = pl.read_csv(Path(folder, "runs/tables/eight.csv"))["bleu_4"][0]
    if abs(swept - mean(trial["bleu_4"] for trial in trials)) > 1e-6 and not _on_gpu():
        raise RuntimeError("The sweep and the pool gave different scores, so their work differed.")
    return {
        "sweep_over_pool": sweep / pool,
        "sweep_seconds": sweep,
        "pool_seconds": pool,
        "trial_seconds": mean(trial["seconds"] for trial in trials),
    }


def _on_gpu() -> bool:
    import torch

    return torch.cuda.is_available()  # whose kernels do not round the same way twice


def _train(trial: Trial, corpus: Corpus) -> tuple[list[str], float]:
    """Runs one trial, and returns its test reports and its seconds."""
    began = time.perf_counter()
    *_, outcome = run_trial(trial, corpus, {})
    if not (isinstance(outcome, Outcome) and (reports := REPORTS.read(trial.place))):
        raise RuntimeError(outcome)
    return reports.tests[corpus.tests[0].name], time.perf_counter() - began


def pool(preset: str) -> None:
    """Does a sweep's training and scoring in a plain process pool, and writes pool.json."""
    plan = make_plan(Request(space="eight.yaml", preset=preset, cache=Path("cache")))
    corpus = plan.corpus
    (test,) = corpus.tests
    results = []
    trials = [
        Trial(
            number=seed,
            name="",
            config=plan.config({"seed": seed}),
            place=Place(str(Path.cwd()), f"pool/{seed}"),
            tested=True,
        )
        for seed in plan.seeds
    ]
    selection = plan.selection(plan.base)
    training = selection.report_texts
    with (
        ProcessPoolExecutor(plan.slots, get_context("spawn")) as workers,
        open_scorers(plan.base, training_vocabulary(selection, plan.base), corpus.tests) as scorers,
    ):
        scorer = scorers[test.name]
        for reports, seconds in workers.map(partial(_train, corpus=corpus), trials):
            scores = scorer.score(reports, test.references, training_reports=training)
            score_shuffled(scorer, reports, test.references)
            results.append(scores.metrics | {"seconds": seconds})
        score_controls(scorer, training, corpus.val.references, test.references)
        for reports in (
            write_image_controls(selection, plan.base, [test]).reports[test.name].values()
        ):
            scorer.score(reports, test.references)
    Path("pool.json").write_text(json.dumps(results))


if __name__ == "__main__":
    pool(sys.argv[1])
