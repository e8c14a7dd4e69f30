from pathlib import Path

import pytest


@pytest.mark.usefixtures("no_tables")
def test_after_prepare_a_sweep_adds_nothing_to_the_cache(cli, sweep, invented_iu):
    space = "arms: {a: {}, b: {image.resize: 40}}"
    Path("mine.yaml").write_text(space)
    flags = ["--space", "mine.yaml", "--data", invented_iu, "--preset", "smoke", "--cache", "c"]
    assert cli("prepare", *flags).returncode == 0
    prepared = set(Path("c").rglob("*"))
    assert sweep(space, "--cache", "c")[0].returncode == 0
    assert set(Path("c").rglob("*")) == prepared != set()


@pytest.mark.parametrize("fault", ["image", "weights"])
def test_a_bad_file_stops_the_sweep_before_any_run(cli, iu_copy, runs_in, fault):
    flags = ["--preset", "cpu", "--set", "image.weights=./absent"]
    if fault == "image":
        flags = ["--preset", "smoke"]
        (iu_copy / "images" / "50_IM-0050-1001.dcm.jpg").write_bytes(b"not a picture")
    done = cli("sweep", "--space", "ablation_losses", "--data", iu_copy, *flags)
    assert done.returncode == 2
    assert {"image": "50_IM-0050-1001", "weights": "Cannot load the weights"}[fault] in done.stderr
    assert runs_in(Path.cwd() / "runs")[1] == {}
