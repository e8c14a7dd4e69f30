"""docs/extending.md, followed word for word on a copy of the source."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
from mlflow import MlflowClient

from medcycle.harness.disk.source import Source
from medcycle.results import store

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text()
WITHOUT_RAY_OR_JAVA = """
import contextlib, shutil, sys
sys.path.insert(0, "source")
from medcycle.harness import cli
from medcycle.harness.sweep import workers
workers.run_on_ray, shutil.which = workers.run_here, lambda _: None
for command in {commands}:
    with contextlib.suppress(SystemExit):
        cli.main(command)
"""


def test_one_function_and_one_weight_make_a_loss_logged_searchable_and_a_column(
    tmp_path, invented_iu
):
    function, weight, command, space = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
    Source.running().save(tmp_path)
    method = tmp_path / "source/medcycle/model/medcycle"
    with (method / "losses.py").open("a") as losses:
        losses.write(f"\n\n{function}")
    config = (method / "config.py").read_text()
    (method / "config.py").write_text(config.replace("    expand:", f"    {weight}    expand:"))
    (tmp_path / "pull.yaml").write_text(space)
    data = ["--data", str(shutil.copytree(invented_iu, tmp_path / "iu"))]
    search = ["sweep", "--space", "pull.yaml", "--preset", "smoke"]
    script = WITHOUT_RAY_OR_JAVA.format(commands=[shlex.split(command)[1:] + data, search + data])
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stderr == ""

    assert pl.read_csv(tmp_path / "runs/tables/ablation_losses.csv")["loss.pull"][:5].all()
    assert "L_pull" in done.stdout and "L_expand" not in done.stdout
    client = MlflowClient(f"sqlite:///{tmp_path}/runs/mlflow.db")
    trials = store.find_runs(client, f"tags.`{store.KIND}` = 'trial'")
    assert [run.data.metrics["loss/pull"] > 0 for run in trials] == [True] * 7
    assert len({run.data.params["loss.pull"] for run in trials}) == 3
