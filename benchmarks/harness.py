"""What the harness adds to each trial of a search, and whether the driver's memory grows.

    python -m benchmarks.harness --trials 200

It runs one TPE search of trivial trials through Ray, Optuna and MLflow, then the same trials in a
bare loop. The harness's time is all that the sweep's slots spent beyond that loop's: starting Ray,
waiting for the driver and writing the tables included.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from medcycle.harness.disk.record import Record
from medcycle.harness.disk.storage import Place
from medcycle.harness.plan.plan import make_plan
from medcycle.harness.plan.request import Request
from medcycle.harness.trial.messages import Outcome, Trial
from medcycle.harness.trial.run import run_trial
from tests.invented import write_iu

SPACE = """
set: {text.max_tokens: 4, generate.beam_size: 1}
finalists: 0
search:
  loss.cm: {low: 0.3, high: 10, log: true}
  contrast.temperature: {low: 0.03, high: 0.5, log: true}
"""


def measure(scratch: Path, trials: int) -> dict[str, object]:
    """Runs the search and then the bare loop, and returns their times and the driver's memory."""
    space = scratch / "trivial.yaml"
    data = write_iu(scratch / "data")
    cache = scratch / "cache"
    space.write_text(SPACE)
    flags = ["--space", space, "--data", data, "--cache", cache, "--preset", "smoke"]
    command = [sys.executable, "-m", "medcycle", "sweep", *flags, "--trials", str(trials)]
    record = Record(scratch / "runs/sweeps/trivial")
    memory = {}
    began = time.perf_counter()
    driver = psutil.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL)
    while driver.poll() is None:
        for mark in (trials * quarter // 4 for quarter in range(1, 5)):
            if mark not in memory and (record.folder / f"record/{mark - 1:04}.json").exists():
                memory[mark] = round(driver.memory_info().rss / 1e6)
        time.sleep(0.2)
    swept = time.perf_counter() - began
    if driver.returncode:
        raise SystemExit("The sweep failed.")

    plan = make_plan(Request(space=str(space), data=data, preset="smoke", cache=cache))
    began = time.perf_counter()
    for entry in record.entries():
        place = Place(str(scratch), f"bare/{entry.number}")
        trial = Trial(number=0, name="", config=plan.config(entry.drawn), place=place, tested=False)
        *_, outcome = run_trial(trial, plan.corpus, {})
        if not isinstance(outcome, Outcome):
            raise SystemExit(str(outcome))
    bare = time.perf_counter() - began
    return {
        "trials": trials,
        "slots": plan.slots,
        "sweep_seconds": round(swept, 1),
        "bare_seconds_per_trial": round(bare / trials, 3),
        "harness_seconds_per_trial": round((swept * plan.slots - bare) / trials, 3),
        "driver_megabytes_at_trial": memory,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    with TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), parser.parse_args().trials), indent=2))
