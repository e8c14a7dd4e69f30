import pytest

ARM = "arms: {a: {}}\ntest: false"


@pytest.mark.usefixtures("no_tables")
def test_a_trial_reads_a_copy_or_else_says_so_and_scores_the_same(sweep, tmp_path):
    copied, _ = sweep(ARM, "--stage-cache", str(tmp_path / "node"), "--name", "copied")
    assert copied.returncode == 0 and len(list(tmp_path.glob("node/images-*/*.npy"))) == 1
    shared, _ = sweep(ARM, "--stage-cache", "$NO_SUCH_DISK", "--out", "other")
    assert shared.returncode == 0 and "reads the shared cache" in shared.stderr
    first, second = (file.read_text() for file in tmp_path.glob("*/sweeps/*/trials/*/reports.json"))
    assert first == second
