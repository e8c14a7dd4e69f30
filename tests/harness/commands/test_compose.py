"""Method `compose` through the commands."""

import io
from pathlib import Path

import polars as pl

SPACE = "set: {method: compose, classifier.normal_recall: 0}\narms: {plain: {state.details: 1}}"


def test_it_is_planned_swept_evaluated_and_used(sweep, cli, invented_iu, runs_in):
    assert sweep(SPACE, "--dry-run")[0].returncode == 0
    assert sweep(SPACE, "--preset", "smoke")[0].returncode == 0
    assert cli("evaluate", "mine", "--name", "again").returncode == 0
    flags = ["--set", "generate.beam_size=2", "--set", "score.linear_control=false"]
    idle = cli("evaluate", "mine", "--name", "idle", *flags)
    assert "generate.beam_size changes nothing" in idle.stderr
    client, sweeps = runs_in(Path("runs"))
    first, again = (sweeps[name]["plain-seed0"] for name in ("mine", "again"))
    for metric in ("test/iu_xray/findings_f1", "test/iu_xray/bleu_4"):
        assert first.data.metrics[metric] == again.data.metrics[metric] > 0
    linear = sweeps["mine"]["mine"].data.metrics["control/iu_xray/linear/findings_f1"]
    assert linear == first.data.metrics["test/iu_xray/findings_f1"]
    file = client.download_artifacts(first.info.run_id, "test/iu_xray/reports.csv")
    images, reports = pl.read_csv(file).select("image", "report")
    written = pl.read_csv(io.StringIO(cli("generate", "mine", *images).stdout))["report"]
    assert written.to_list() == reports.to_list() and reports.n_unique() > 1
