"""Installed from a wheel or from git, a sweep runs beside a user's own model.py and results/, and
opens no socket beyond loopback, and the example plug-ins run.

It tests the last commit, and needs strace."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from mlflow import MlflowClient

from medcycle.results import store
from tests.isolation import assert_only_loopback

ROOT = Path(__file__).parents[1]


def output(*command, cwd=None):
    return subprocess.check_output(command, cwd=cwd, text=True).strip()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_sweep(run, tmp_path, source):
    commit = output("git", "rev-parse", "HEAD", cwd=ROOT)
    target = f"git+{ROOT.as_uri()}@{commit}"
    if source == "wheel":
        output("git", "clone", "--quiet", ROOT, tmp_path / "clone")
        output(sys.executable, "-m", "build", tmp_path / "clone")  # by way of the source archive
        (target,) = (tmp_path / "clone" / "dist").glob("*.whl")
    venv, user = tmp_path / "venv", tmp_path / "user"
    output(sys.executable, "-m", "venv", venv)
    output(venv / "bin/pip", "install", "--no-deps", target)
    # Borrows this environment's 6 GB of dependencies. A plain path line does not bring in the
    # editable install, which is itself a .pth file.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    (user / "results").mkdir(parents=True)
    for name in ("model.py", "results/__init__.py"):
        (user / name).write_text("raise SystemExit('the wrong module was imported')")
    where = "import medcycle.model as m; print(m.__file__)"
    assert output(venv / "bin/python", "-c", where, cwd=user).startswith(str(packages))

    trace = tmp_path / "sockets"
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,bind", "-o", trace]
    sweep = ["sweep", "--space", "ablation_losses", "--preset", "smoke", "--seeds", "1"]
    assert "Table 3" in run(*strace, venv / "bin/medcycle", *sweep, cwd=user)
    calls = trace.read_text()
    assert_only_loopback(calls)

    runs = store.find_runs(MlflowClient(f"sqlite:///{user}/runs/mlflow.db"), "")
    assert [recorded.info.status for recorded in runs] == ["FINISHED"] * 6
    if source == "wheel":
        assert (packages / "medcycle/py.typed").exists()
        examples = shutil.copytree(tmp_path / "clone/examples", user / "examples")
        for example, flags, shown in [
            ("loss", [*sweep, "--set", "loss.pull=0.5"], "L_pull"),
            ("metric", sweep, "word_count"),
            ("method", ["sweep", "--space", "own.yaml", "--preset", "smoke"], "nearest"),
        ]:
            (user / "own.yaml").write_text("arms: {medcycle: {}, nearest: {method: nearest}}")
            plugin = ["--plugin", examples / f"{example}.py", "--name", example]
            run(venv / "bin/medcycle", *flags, *plugin, cwd=user)
            assert shown in (user / f"runs/tables/{example}.md").read_text().replace("\\", "")
    if source == "git":
        assert runs[0].data.tags["mlflow.source.git.commit"] == commit
