"""Sweeps on clusters of our own, in namespaces with no route out."""

import shutil
import sys
from pathlib import Path

import pytest

from acceptance.recorded import assert_matches_a_lone_run, trial_runs
from tests.invented import write_iu

ROOT, BIN = Path(__file__).parents[1], Path(sys.executable).parent
# With a PID namespace of its own, all that a scenario starts ends with it.
CONTAINED = ("unshare", "--pid", "--fork", "--mount-proc", "--uts")
SPACE = "set: {train.batch_size: 4, train.epochs: 12, train.log_every: 2}\narms: {a: {}}\nseeds: 2"
FLAGS = "--space space.yaml --data data --cache cache --preset smoke"


@pytest.fixture
def folder(tmp_path):
    write_iu(tmp_path / "data")
    (tmp_path / "space.yaml").write_text(SPACE)
    return tmp_path


def assert_whole(folder):
    trials = trial_runs(f"sqlite:///{folder}/runs/mlflow.db")
    assert len(trials) == 2
    for run, points in trials.values():
        assert_matches_a_lone_run(run, points, folder / "cache")


def test_two_nodes_with_postgresql_survive_a_lost_node_and_a_lost_server(run, tmp_path):
    script = f"import sys; sys.path.append({str(ROOT)!r}); from acceptance.two_nodes import main"
    shown = run(*CONTAINED, sys.executable, "-c", f"{script}; main()", cwd=tmp_path)
    assert "All 10 trials match lone runs" in shown


SLURM = f"""
ip link add one type veth peer name two && ip addr add 10.77.0.1/24 dev one
ip link set one up && ip link set two up
cp -r {ROOT}/medcycle checkout && for part in harness model results search_spaces
do cp -r {ROOT}/$part checkout/$part; done
mkdir code && mv checkout code/medcycle
export PATH="$PWD/bin:{BIN}:$PATH" PYTHONPATH="$PWD/code"
export SLURM_JOB_ID=7 SLURM_JOB_NODELIST=10.77.0.1 SLURM_CPUS_PER_TASK=2
bash {ROOT}/deploy/slurm.sh mine {FLAGS} & job=$!
until [ -e runs/sweeps/mine/trials/0000/last.safetensors ]; do kill -0 $job; sleep 0.1; done
kill -USR1 $job
wait $job || true
test "$(cat requeued)" = 7
sleep 10
echo 'raise SystemExit("a half-made edit")' > code/medcycle/model/networks/layers.py
bash {ROOT}/deploy/slurm.sh mine {FLAGS}
"""
STAND_INS = {
    "srun": 'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"',
    "scontrol": 'if [ "$1" = requeue ]; then echo "$2" > requeued; else echo "$3"; fi',
}


def test_the_slurm_script_requeues_at_its_time_limit_and_resumes_from_the_snapshot(run, folder):
    (folder / "bin").mkdir()
    for name, body in STAND_INS.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / "bin" / name).chmod(0o755)
    shown = run(*CONTAINED, "bash", "-ec", SLURM, cwd=folder)
    assert "mine is unfinished" in shown and "Trials: 2 finished" in shown
    assert_whole(folder)


S3 = f"""
mkdir -p store/bucket code
export AWS_ACCESS_KEY_ID=invented AWS_SECRET_ACCESS_KEY=invented AWS_EC2_METADATA_DISABLED=true
export MINIO_ROOT_USER=invented MINIO_ROOT_PASSWORD=invented MINIO_UPDATE=off MINIO_BROWSER=off
HOME=$PWD minio server store --address 127.0.0.1:9000 >minio.log 2>&1 &
cp -r {ROOT}/medcycle code && for part in harness model results search_spaces
do cp -r {ROOT}/$part code/medcycle; done
export PATH="{BIN}:$PATH" PYTHONPATH="$PWD/code"
uri='s3://bucket/sweeps?scheme=http&endpoint_override=127.0.0.1:9000&region=us-east-1'
medcycle sweep {FLAGS} --storage "$uri" & driver=$!
until [ -e store/bucket/sweeps/*/0000/last.safetensors ]; do kill -0 $driver; sleep 0.1; done
kill -9 $driver
sed -i 's/WARMUP_SHARE = .*/&\\nraise SystemExit("edited")/' code/medcycle/model/training/loop.py
medcycle sweep {FLAGS} --resume
"""


@pytest.mark.skipif(not shutil.which("minio"), reason="needs MinIO, to serve S3")
def test_a_sweep_on_an_s3_store_resumes_after_its_source_was_edited(run, folder):
    shown = run(*CONTAINED, "bash", "-ec", S3, cwd=folder)
    assert "its snapshot runs instead" in shown
    stored = [file.name for file in (folder / "store").rglob("*.safetensors")]
    assert stored == ["model.safetensors"] * 2
    assert_whole(folder)
