import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from PIL import Image

from medcycle.harness.cli import main
from medcycle.model.data.phantom import phantom_findings
from medcycle.model.data.phantom_images import draw
from medcycle.model.data.phantom_reports import describe
from medcycle.model.methods import build_config

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

TINY = {
    **{"image.backbone": "small", "image.weights": "none", "image.resize": 36, "image.crop": 32},
    **{"network.width": 16, "network.heads": 2, "network.feed_forward": 16},
    **{f"network.{part}_layers": 2 for part in ("image", "report", "decoder")},
    **{"text.min_count": 1, "text.max_tokens": 12, "train.batch_size": 4, "train.epochs": 2},
}
NO_RANDOMNESS = dict.fromkeys(
    ["network.dropout", "image.dropout", "decoder.local_dropout", "image.jitter"], 0
) | {"image.rotation": 0, "image.shear": 0, "image.resize": 32}


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    """No test touches the user's cache, tracking server or model hub."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture(scope="session")
def tiny_config():
    def build(changes=(), *, random=False):
        return build_config(TINY | ({} if random else NO_RANDOMNESS) | dict(changes))

    return build


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture(name="write_rows", scope="session")
def write_rows_fixture():
    return write_rows


@pytest.fixture(scope="session")
def invented_iu(tmp_path_factory):
    """Phantom studies in IU X-ray's layout: uids 1-40 train, 41-48 val, 49-60 test, 61-64 odd."""
    folder = tmp_path_factory.mktemp("iu")
    (folder / "images").mkdir()
    reports = [["uid", "MeSH", "Problems", "findings", "impression"]]
    views = [["uid", "filename", "projection"]]
    split = {"train": [], "val": [], "test": []}
    for uid in range(1, 65):
        findings = phantom_findings(f"iu {uid}")
        mesh = ";".join("/".join([f.name.title(), *f.qualifiers]) for f in findings) or "normal"
        text = "" if uid in (61, 62) else describe(findings, str(uid))
        reports.append([uid, "No Indexing" if uid in (62, 63) else mesh, "", text, "Unread."])
        shots = {1001: "Frontal", 2001: "Lateral"} | ({3001: "Frontal"} if uid % 7 == 0 else {})
        for number, view in shots.items():
            name = f"{uid}_IM-{uid:04}-{number}.dcm"
            views.append([uid, f"{name}.png", view])
            if uid != 64:
                Image.fromarray(draw(findings, name)).save(folder / "images" / f"{name}.jpg")
        if uid <= 60:
            part = "train" if uid <= 40 else "val" if uid <= 48 else "test"
            split[part].append({"id": f"CXR{uid}_IM-{uid:04}", "report": text})
    write_rows(folder / "indiana_reports.csv", reports)
    write_rows(folder / "indiana_projections.csv", views)
    (folder / "annotation.json").write_text(json.dumps(split))
    return folder


@pytest.fixture
def iu_copy(invented_iu, tmp_path):
    return shutil.copytree(invented_iu, tmp_path / "iu")


@pytest.fixture
def no_java(monkeypatch):
    """Saves Java's start, which takes longer than most tests."""
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda n, **k: None if n == "java" else which(n, **k))


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path, no_java):
    """Runs the command line in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def run_sweep_py():
    """Runs run_sweep.py as a user does, with only `lo` for a network where the system allows."""
    jail = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*jail, "true"]).returncode:
        jail = []
    # MLflow turns its own telemetry off when it sees these, which would hide a lapse of ours.
    hidden = ("CI", "PYTEST_CURRENT_TEST", "MLFLOW_DISABLE_TELEMETRY", "RAY_USAGE_STATS_ENABLED")

    def start(*arguments, cwd, wrapper=()):
        script = Path(__file__).parents[1] / "run_sweep.py"
        return subprocess.Popen(
            [*jail, *wrapper, sys.executable, script, *arguments],
            cwd=cwd,
            env={name: value for name, value in os.environ.items() if name not in hidden},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start
