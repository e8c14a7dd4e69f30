"""The example notebook runs in Jupyter, with a real Ray."""

import json
import subprocess
import sys
from pathlib import Path

import nbformat

from acceptance.common import ROOT
from tests.isolation import JAIL, as_a_user


def test_the_example_notebook_runs_and_then_sweeps_again_with_a_plug_in(tmp_path):
    notebook = nbformat.read(ROOT / "examples/search.ipynb", 4)
    # One worker, a smaller phantom set and no Java. Ray is real, and starts twice in one kernel.
    quicker = """
import os; os.sched_getaffinity = lambda _: {0}
import shutil; which = shutil.which
shutil.which = lambda n, **k: n != "java" and which(n, **k) or None
from medcycle.model.data import phantom; phantom.SPLIT_SIZES = {"train": 128, "val": 16, "test": 8}
"""
    again = f"""
arms = {{"arms": {{"a": {{"method": "nearest"}}}}}}
found = medcycle.sweep(arms, plugin={str(ROOT / "examples/method.py")!r}, **flags)
assert found["status"].to_list() == ["finished"] and len(medcycle.runs()) == 4
import mlflow.pyfunc, pandas, pathlib
served = mlflow.pyfunc.load_model(f"runs/artifacts/{{found['run_id'][0]}}/artifacts/model")
rows = pandas.DataFrame({{"image": [pathlib.Path("cache/phantom-v1/test-0000.png").read_bytes()]}})
assert served.predict(rows)["report"][0].endswith(".")
"""
    notebook.cells = [
        nbformat.v4.new_code_cell(quicker),
        *notebook.cells,
        nbformat.v4.new_code_cell(again),
    ]
    nbformat.write(notebook, tmp_path / "search.ipynb")
    command = [
        *JAIL,
        Path(sys.executable).with_name("jupyter-execute"),
        "--inplace",
        "search.ipynb",
    ]
    done = subprocess.run(command, cwd=tmp_path, env=as_a_user(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    shown = json.dumps(
        [cell.get("outputs") for cell in nbformat.read(tmp_path / "search.ipynb", 4).cells]
    )
    assert all(text in shown for text in ("val/micro_f1_5", "finalist", "Report:", "Cardiomegaly"))
