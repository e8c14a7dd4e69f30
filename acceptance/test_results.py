"""`medcycle ui` and the report in a real browser, and tables through a real MLflow server."""

import re
import shutil

import pytest

from acceptance.common import BIN, OWN_PROCESSES
from tests.invented_runs import InventedStore

BROWSER = (  # --no-sandbox, as it is root in its namespace
    "chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update "
    "--user-data-dir=profile --virtual-time-budget=20000"
)
UI = """
export PATH="$1:$PATH"
strace -f -qq --seccomp-bpf -e trace=connect,bind -o sockets \\
    medcycle ui --out "$2" --port 5077 >shown &
at=http://127.0.0.1:5077
curl --silent --fail --retry 120 --retry-delay 1 --retry-connrefused $at/health
id=$(basename "$(dirname "$(dirname "$2"/artifacts/*/artifacts/sweep.json)")")
curl --silent --fail "$at/get-artifact?path=sweep.json&run_uuid=$id" >definition.json
medcycle tables --tracking-uri $at --to served --no-figures
medcycle tables --out "$2" --to direct --no-figures
medcycle export --tracking-uri $at --to fetched
medcycle tables --out fetched --to refetched --no-figures
$3 --dump-dom "$(grep -o 'http.*' shown)" >ui.html 2>browser.log
"""

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    runs = InventedStore()
    runs.paper_sweep("ablation_representations", 2)
    return runs.save(tmp_path_factory.mktemp("recorded") / "runs")


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("exported", [False, True])
def test_the_ui_serves_a_store_unchanged_and_on_loopback_alone(run, recorded, tmp_path, exported):
    out = recorded
    if exported:
        run(BIN / "medcycle", "export", "--out", recorded, "--to", "copy", cwd=tmp_path)
        out = (tmp_path / "copy").rename(tmp_path / "moved")
    before = contents(out)
    run(*OWN_PROCESSES, UI, "sh", BIN, out, BROWSER, cwd=tmp_path)
    assert "ablation_representations" in (tmp_path / "ui.html").read_text()
    assert "global_only" in (tmp_path / "definition.json").read_text()
    assert contents(out) == before
    served, direct, refetched = (contents(tmp_path / x) for x in ("served", "direct", "refetched"))
    assert served == direct == refetched != {}
    sockets = [
        line for line in (tmp_path / "sockets").read_text().splitlines() if "AF_INET" in line
    ]
    assert sockets and all(re.search(r'"(127\.0\.0\.1|::1)"', line) for line in sockets)


def test_a_browser_shows_the_report_without_a_network(run, recorded, tmp_path):
    run(BIN / "medcycle", "report", "--out", recorded, "--to", "page.html", cwd=tmp_path)
    page = tmp_path / "page.html"
    page.write_text(page.read_text().replace("<details>", "<details open>"))
    run(*BROWSER.split(), "--print-to-pdf=page.pdf", "page.html", cwd=tmp_path)
    text = run("pdftotext", "page.pdf", "-", cwd=tmp_path)
    for words in ("holds patient data", "Best: case", "Worst: case", "MedCycle, Table 4"):
        assert words in text
    assert len(run("pdfimages", "-list", "page.pdf", cwd=tmp_path).splitlines()) >= 2 + 2
