"""docs/generate.md's server, started and asked as the page says."""

import json
import re
import shutil

import numpy as np
import polars as pl
from PIL import Image

from acceptance.common import BIN, OWN_PROCESSES, ROOT

PAGE = (ROOT / "docs/generate.md").read_text()
WAIT = "curl -s --fail --retry 90 --retry-delay 1 --retry-connrefused 127.0.0.1:5001/ping"


def test_the_served_model_writes_what_the_evaluation_did(run, tmp_path):
    shown = run(BIN / "medcycle", "train", "--preset", "smoke", cwd=tmp_path)
    run_id = re.search(r"runs:/(\w+)/model", shown)[1]
    (file,) = tmp_path.glob(f"runs/artifacts/{run_id}/artifacts/test/phantom/reports.csv")
    cases = pl.read_csv(file).unique("report", keep="first", maintain_order=True)[:5]
    for number, image in enumerate(cases["image"]):
        shutil.copy(image, tmp_path / f"{number}.png")
    *_, serve, ask = re.findall(r"```sh\n(.*?)\n```", PAGE, re.DOTALL)
    script = [f'export PATH="{BIN}:$PATH"', serve.replace("RUN_ID", run_id) + " >log 2>&1 &", WAIT]
    script += [ask.replace("chest", str(number)) + "; echo" for number in range(len(cases))]
    noise = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
    Image.fromarray(noise).save(tmp_path / "noise.png")
    anyway = ask.replace("}]}", '}], "params": {"any_image": true}}')
    script += [request.replace("chest", "noise") + "; echo" for request in (ask, anyway)]
    answers = run(*OWN_PROCESSES, "\n".join(script), cwd=tmp_path).strip().splitlines()
    *served, refused, forced = [json.loads(answer)["predictions"][0] for answer in answers]
    assert [one["report"] for one in served] == cases["report"].to_list() and len(served) > 1
    assert refused["report"] is None and "unlike" in refused["error"]
    assert forced["report"] and forced["error"] is None
