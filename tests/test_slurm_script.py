"""deploy/slurm.sh with stand-ins for SLURM's programs. acceptance/slurm_flags.py has real ones."""

import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.slurm_stand_in import PYTHON, write_program

SCRIPT = Path(__file__).parents[1] / "deploy/slurm.sh"
SCONTROL = """#!/bin/bash
case "$*" in
"show hostnames n[1-2]") printf 'n1\\nn2\\n' ;;
"show hostnames "*) echo "$3" ;;
"show node "*) echo "NodeAddr=192.0.2.${3#n} NodeHostName=$3" ;;
"show job "*) echo "JobState=RUNNING PreemptTime=$(cat preempted 2>/dev/null || echo None)" ;;
"--details show job "*)
    echo "     Nodes=n1 CPU_IDs=0-3 Mem=4000 GRES=gpu:a100:2(IDX:0-1),gpu:v100:1(IDX:2)"
    echo "     Nodes=n2 CPU_IDs=0-3 Mem=4000 GRES=gpu:1(IDX:3),nic:1(IDX:0)" ;;
"requeue "*) echo "$2" >>requeued ;;
esac
"""
# As after sbatch --export=NONE: a step gets the script's variables only if it asks for them.
SRUN = """#!/bin/bash
echo $$ >>steps
kept=(-i PATH="$PATH")
while [[ $1 == --* ]]; do
    [[ $1 != --export=ALL ]] || kept=()
    [[ $1 != --gres=gpu:* ]] || gpus=${1#--gres=gpu:}
    shift
done
exec env "${kept[@]}" SLURM_CPUS_ON_NODE=4 SLURM_GPUS_ON_NODE="$gpus" "$@"
"""
GETENT = '#!/bin/bash\necho "$2 STREAM"\n'


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    programs = {"python": PYTHON, "scontrol": SCONTROL, "srun": SRUN, "getent": GETENT}
    for name, text in programs.items():
        write_program(tmp_path / "bin" / name, text)
    jobs = []

    def start_job(*flags, gpus="3"):
        environment = {
            "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
            "SLURM_JOB_ID": "7",
            "SLURM_JOB_NODELIST": "n[1-2]",
            "SLURM_CPUS_PER_TASK": "4",
            "SLURM_GPUS_ON_NODE": gpus,
        }
        command = ["bash", SCRIPT, "mine", *flags]
        jobs.append(subprocess.Popen(command, env=environment, start_new_session=True))
        return jobs[-1]

    yield start_job
    for job in jobs:  # SLURM would end the steps
        with suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGKILL)


def held(start):
    Path("hold").touch()
    job = start()
    while not Path("sweeps").exists():
        assert job.poll() is None
        time.sleep(0.05)
    return job


def test_the_script_asks_for_no_resource_that_has_several_forms():
    asked = re.findall(r"^#SBATCH --([a-z-]+)", SCRIPT.read_text(), re.MULTILINE)
    assert [name for name in asked if re.search("gpu|gres|cpu|mem|node|task", name)] == []


def test_each_node_gets_the_token_and_its_own_share_of_the_gpus(start):
    assert start().wait() == 0
    nodes = Path("nodes").read_text().splitlines()
    assert nodes == [f"token --num-cpus=4 --num-gpus={gpus}" for gpus in (3, 1)]


@pytest.mark.parametrize(
    ("flags", "status"),
    [([], 2), (["--gpus-per-trial", "0.5"], 2), (["--gpus-per-trial", "0"], 0)],
)
def test_a_job_without_a_gpu_runs_only_if_told_to(start, flags, status):
    assert start(*flags, gpus="").wait() == status


@pytest.mark.parametrize("first_to_end", ["nodes", "sweep"])
def test_a_job_that_ends_in_its_grace_time_is_requeued_once(start, first_to_end):
    job = held(start)
    Path("preempted").write_text("2030-01-01T00:00:00")
    if first_to_end == "nodes":
        for step in Path("steps").read_text().split():
            os.kill(int(step), signal.SIGTERM)
    else:
        Path("status").write_text("1")
        Path("hold").unlink()
    assert (job.wait(), Path("requeued").read_text()) == (1, "7\n")


@pytest.mark.parametrize(("sent", "requeued"), [(signal.SIGUSR1, True), (signal.SIGTERM, False)])
def test_the_time_limit_requeues_a_job_and_cancelling_does_not(start, sent, requeued):
    (job := held(start)).send_signal(sent)
    job.wait()
    assert Path("requeued").exists() == requeued


def test_a_sweep_that_fails_by_itself_keeps_its_status_and_is_not_requeued(start):
    Path("status").write_text("2")
    assert (start().wait(), Path("requeued").exists()) == (2, False)
