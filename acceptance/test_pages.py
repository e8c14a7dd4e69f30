"""MLflow and the report in a browser, on real sweeps with a failed and a stopped trial."""

import html
import json
import re
import shutil

import pytest

from acceptance.common import BIN, OWN_PROCESSES
from acceptance.test_results import BROWSER
from medcycle.harness.tracking.descriptions import DESCRIPTION
from medcycle.results import store
from medcycle.results.recorded.readers import connect
from medcycle.results.recorded.sweeps import all_sweeps

WINDOW = f"{BROWSER} --window-size=1366,768"
SPACES = {
    "arms": """
        seeds: 2
        arms: {usual: {}, slow: {train.learning_rate: 0.0005}, wild: {train.learning_rate: 1.0e+30}}
    """,
    "search": """
        search:
          train.learning_rate: {choices: [0.003, 0.001, 0.000001, 1.0e+30]}
          loss.cm: {choices: [3, 10]}
        sampler: grid
        asha: {first_epoch: 1, reduction: 2}
        finalists: 2
        seeds: 2
    """,
}
SWEEP = "--preset smoke --set train.epochs=4 --set train.validate_every=1 || test $? = 1"
# One profile for all the pages, so that a filter which stuck would show in the last.
VISIT = """
medcycle=$1 browser=$2; shift 2
$medcycle ui --port 5078 >shown 2>&1 &
curl --silent --fail --retry 120 --retry-delay 1 --retry-connrefused 127.0.0.1:5078/health
n=0; for page; do
    $browser --dump-dom "http://127.0.0.1:5078/$page" >page-$n.html 2>>browser.log; n=$((n + 1))
done
"""
MEASURE = """<script>
const height = document.documentElement.scrollHeight;
const result = document.querySelector("nav").getBoundingClientRect().bottom;
document.querySelectorAll("details").forEach(fold => fold.open = true);
const boxes = [document.documentElement, ...document.querySelectorAll(".scroll")];
const cut = boxes.filter(box => box.scrollWidth > box.clientWidth).length;
document.title = JSON.stringify({height, result, cut, boxes: boxes.length});
</script>"""

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def check_report(run, folder, sweeps):
    run(BIN / "medcycle", "report", cwd=folder)
    page = (folder / "runs/report.html").read_text()
    (folder / "probe.html").write_text(re.sub("<meta http-equiv.*", "", page) + MEASURE)
    shown = run(*WINDOW.split(), "--dump-dom", "probe.html", cwd=folder)
    sizes = json.loads(re.search("<title>(.*)</title>", shown)[1])
    assert sizes["boxes"] > 3 and sizes["cut"] == 0
    assert sizes["result"] < 600 and sizes["height"] < 3000
    for sweep in sweeps:
        assert sweep.run.tags[store.SUMMARY] in words(shown.split("</nav>")[0])


def check_mlflow(run, folder, sweep):
    start = "#/experiments/1"
    curves = re.findall(r"\((#[^)]*ShareKey[^)]*)\)", sweep.run.tags[DESCRIPTION])
    links = [f"{start}/runs/{sweep.run.id}", f"{start}/models", curves[0], f"{start}/runs"]
    links = [link if "?" in link else f"{link}?workflowType=machine_learning" for link in links]
    run(*OWN_PROCESSES, VISIT, "sh", BIN / "medcycle", WINDOW, *links, cwd=folder)
    own, models, charts, runs = ((folder / f"page-{n}.html").read_text() for n in range(4))
    best = sweep.run.tags[store.BEST_TRIAL_NAME]
    assert sweep.run.tags[store.SUMMARY] in words(own)
    assert f"{sweep.name} {best}" in words(models)
    assert best in words(charts) and "loss/ae" in words(charts) and "test/" not in words(charts)
    assert not re.search(r"trial-\d+ ", words(charts)), "search trials are among the finalists"
    assert set(SPACES) <= set(words(runs).split()) and store.ROLE not in runs


def test_both_pages_open_with_the_result(run, tmp_path):
    for name, space in SPACES.items():
        (tmp_path / f"{name}.yaml").write_text(space)
        run("sh", "-c", f'"$0" sweep --space {name}.yaml {SWEEP}', BIN / "medcycle", cwd=tmp_path)
    sweeps = all_sweeps(connect(f"sqlite:///{tmp_path}/runs/mlflow.db"))
    states = {trial.status for sweep in sweeps for trial in sweep.trials}
    assert len(sweeps) == 2 and states == {"FINISHED", "FAILED", "KILLED"}
    check_report(run, tmp_path, sweeps)
    for sweep in sweeps:
        check_mlflow(run, tmp_path, sweep)
