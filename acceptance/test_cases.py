"""The report's cases and the reading study in a browser, with `compose` on IU X-ray.

A probe is a script that acts as a user would, and leaves what it saw in the page's title.
"""

import html
import json
import re
import shutil
import subprocess
from itertools import product
from urllib.parse import unquote

import numpy as np
import polars as pl
import pytest
from PIL import Image

import medcycle
from acceptance.common import MEDCYCLE, rows, shared
from acceptance.test_pages import WINDOW
from medcycle.results import store
from medcycle.results.recorded.sweeps import choose_sweeps
from medcycle.results.report import build_page
from medcycle.results.tables.measurements import Measurements
from medcycle.tabular import csv_text
from tests.invented_runs import InventedStore

SPACE = "set: {method: compose, score.linear_control: false}\nseeds: 2\narms: {a: {}}"
HELPERS = """
const one = selector => document.querySelector(selector);
const all = selector => [...document.querySelectorAll(selector)];
const set = (input, value) => {
  input.value = value;
  input.dispatchEvent(new Event("input", { bubbles: true }));
};
const openCases = () => new Promise(done => {
  one(".explorer").addEventListener("toggle", done);
  one("nav a[href^='#cases']").click();
});
const ids = () => all(".case").map(row => row.querySelector("h4").textContent);
"""
MISSED = """
await openCases();
one("button[title='missed: Pleural Effusion']").click();
await Promise.all(all(".case img").map(image => image.decode()));
const seen = { run: one("[name=run] :checked").text, ids: ids() };
seen.images = all(".case img").filter(image => image.naturalWidth > 200).length;
seen.marked = all(".case").filter(row => row.querySelector("mark.missed")).length;
seen.cut = document.documentElement.scrollWidth > innerWidth;
set(one("[name=text]"), "no such words");
seen.filtered = ids();
return seen;
"""
RATE = """
for (const form of document.forms) {
  all("input[type=number]").forEach(input => set(input, input.name.length % 2));
  form.querySelector("[name=faithfulness][value=tie]").click();
  form.querySelector("[name=comprehensiveness][value=A]").click();
}
const progress = one("#progress").textContent;
return { file: one("#save").href, progress, images: all("img").length };
"""

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


def probe(run, file, script):
    """Opens a page with a probe added, which takes lifting its policy."""
    page = re.sub("<meta http-equiv.*", "", file.read_text())
    code = f"(async () => {{ {HELPERS} {script} }})().then(x => document.title = JSON.stringify(x))"
    (file.parent / "probe.html").write_text(f"{page}<script>{code}</script>")
    shown = run(*WINDOW.split(), "--dump-dom", "probe.html", cwd=file.parent)
    return json.loads(html.unescape(re.search("<title>(.*)</title>", shown)[1]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, run):
    folder = tmp_path_factory.mktemp("cases")
    (folder / "compose.yaml").write_text(SPACE)
    flags = ["--space", "compose.yaml", "--preset", "study", "--data", shared("iu_xray")]
    subprocess.run([MEDCYCLE, "prepare", *flags], cwd=folder, check=True)  # it may download
    run(MEDCYCLE, "sweep", *flags, cwd=folder)
    return folder


def test_two_clicks_show_every_missed_effusion_with_its_image(run, folder):
    run(MEDCYCLE, "report", cwd=folder)
    seen = probe(run, folder / "runs/report.html", MISSED)
    missed = medcycle.cases("compose", missed="Pleural Effusion", out=folder / "runs")["id"]
    assert seen["ids"] == missed.to_list() != []
    assert seen["images"] == seen["marked"] == len(missed)
    assert (seen["cut"], seen["filtered"]) == (False, [])


def test_a_filled_page_gives_the_tables_of_a_reading_study(run, folder):
    names = ["compose/a-seed0", "compose/a-seed1"]
    run(MEDCYCLE, "rating-sheet", *names, "--cases", "6", "--abnormal", "0.5", cwd=folder)
    seen = probe(run, folder / "ratings.html", RATE)
    assert (seen["progress"], seen["images"]) == ("6 of 6 cases complete", 6)
    for rater in ("one.csv", "two.csv"):
        (folder / rater).write_text(unquote(seen["file"].partition(",")[2]))
    run(MEDCYCLE, "rating-table", "one.csv", "two.csv", "--key", "ratings.key.json", cwd=folder)
    tables = folder / "runs/tables/papers"
    wins = rows(tables / "kgae_table3.measured.csv")
    assert (wins["Faithfulness"]["Tie"], wins["Comprehensiveness"]["Win"]) == (100, 50)
    assert rows(tables / "kgae_table3.measured.errors.csv")["Significant"][names[0]] == 1


def test_a_page_of_5000_cases_shows_a_report_as_text_under_its_own_policy(run, tmp_path):
    runs = InventedStore({"iu_xray": 5000})
    sweep = runs.sweep("s", {"a": {}, "b": {}}, seeds=3)
    hostile = "</script><img src=x onerror=alert(1)>"
    for arm, seed in product("ab", range(3)):
        key = (runs.trial(sweep, arm, 0.5, seed=seed).id, store.reports_file("iu_xray"))
        table = pl.read_csv(runs.files[key])
        table = table.with_columns(report=pl.col("report") + hostile, image=pl.col("id"))
        runs.files[key] = csv_text(table).encode()
    image = np.asarray(
        Image.open(next(shared("iu_xray").rglob("*.jpg"))).convert("L").resize((999, 999))
    )
    page, _ = build_page([Measurements(*choose_sweeps(runs))], lambda _: image, patient_data=True)
    (tmp_path / "page.html").write_text(page)
    shown = run(
        *WINDOW.split(), "--dump-dom", f"{(tmp_path / 'page.html').as_uri()}#cases-0", cwd=tmp_path
    )
    assert "5000 of 5000 cases" in shown and "embeds 1000 of its 5000 images" in shown
    assert html.escape(hostile) in shown and "<img src=x" not in shown
