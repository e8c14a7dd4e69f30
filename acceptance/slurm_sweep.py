"""deploy/slurm.sh on a real SLURM: the doctor, then a sweep that reaches its time limit and is
pre-empted, each in mid-trial."""

import os
import shutil
from pathlib import Path

from acceptance.recorded import assert_matches_a_lone_run, trial_runs
from acceptance.slurm_cluster import field, log_when_ended, preempt, shell, start_slurm
from acceptance.two_nodes import BIN, CHECKOUT, HEAD, MADE_UP_GPUS, WORKER, until
from medcycle.model.training.tensor_files import read_header
from tests.invented import write_iu

SPACE = "set: {train.batch_size: 4, train.epochs: 12, train.log_every: 2}\narms: {a: {}}\nseeds: 2"
FLAGS = "--space space.yaml --data data --cache cache --preset smoke"
# SLURM looks at time limits twice a minute, and these trials take seconds. So they wait for it.
HOLD = """
import pathlib, time
from medcycle.model.training.loop_state import LoopState

def save_and_wait(state, network, file, save=LoopState.save):
    save(state, network, file)
    while pathlib.Path({hold!r}).exists():
        time.sleep(0.5)

LoopState.save = save_and_wait
"""


def submit(arguments, variables=""):
    sizes = "--partition=cards --nodes=2 --gpus=2 --cpus-per-gpu=2 --mem-per-cpu=4G"
    script = f"{CHECKOUT}/deploy/slurm.sh"
    export = f"--export=SETUP=setup.sh,SLURM_CONF{variables}"
    return shell(f"sbatch --parsable {sizes} {export} {script} {arguments}")


def main():
    os.environ.pop("PYTHONPATH", None)
    start_slurm()
    write_iu(Path("data"))
    code, hold = Path("code/medcycle").absolute(), Path("hold").absolute()
    shutil.copytree(CHECKOUT / "medcycle", code)
    for part in ("harness", "model", "results", "search_spaces"):
        shutil.copytree(CHECKOUT / part, code / part)
    Path("setup.sh").write_text(f"export PATH={BIN}:$PATH PYTHONPATH={code.parent}")
    Path("space.yaml").write_text(SPACE)
    Path("stand_in.py").write_text(MADE_UP_GPUS + HOLD.format(hold=str(hold)))
    flags = f"{FLAGS} --plugin stand_in.py"
    shell(f". setup.sh; medcycle sweep {flags} --out calm")

    log = log_when_ended(submit(f"mine {FLAGS}", ",COMMAND=doctor"), "FAILED")
    for node, address in {"n1": HEAD, "n2": WORKER}.items():
        assert f"Node {node} ({address}) FAULT GPU On {node}, torch" in log
    assert f"at {HEAD}:" in log and "2 nodes, 2 GPUs, 4 cores" in log and "Faults: 2." in log

    hold.touch()
    job = submit(f"mine {flags} --stage-cache '{Path.cwd()}/local-$SLURMD_NODENAME'")
    saved = [Path(f"runs/sweeps/mine/trials/000{n}/last.safetensors") for n in (0, 1)]
    until(lambda: all(map(Path.exists, saved)) or field(job, "JobState") == "FAILED")
    assert shell(f"scontrol show step {job}").count(" CPUs=2 ") == 2
    (code / "model/networks/layers.py").write_text("raise SystemExit('a half-made edit')")
    shell(f"scontrol update job {job} TimeLimit={int(field(job, 'RunTime')[3:5]) + 2}")
    until(lambda: field(job, "JobState") == "PENDING")
    stopped_at = [read_header(file)["step"] for file in saved]
    shell(f"scontrol update job {job} TimeLimit=60")

    # Held again, each trial stops at its next checkpoint.
    def went_on():
        return all(read_header(f)["step"] > step for f, step in zip(saved, stopped_at, strict=True))

    until(went_on, 900)
    preempt(job)
    hold.unlink()
    log = log_when_ended(job, "COMPLETED")
    assert field(job, "Restarts") == "2"
    assert "mine is unfinished" in log and "Trials: 2 finished" in log
    assert all(list(Path(f"local-{node}").glob("images-*/*.npy")) for node in ("n1", "n2"))

    requeued, calm = (trial_runs(f"sqlite:///{Path.cwd()}/{o}/mlflow.db") for o in ("runs", "calm"))
    assert requeued.keys() == calm.keys() == {"a-seed0", "a-seed1"}
    for name, (run, points) in requeued.items():
        assert points == calm[name][1] and "test/iu_xray/bleu_4" in points
        assert 0 < max(stopped_at) < points["epoch"][-1][0]
        assert_matches_a_lone_run(run, points, "cache")
    print(f"Requeued at steps {stopped_at}, with the scores of an uninterrupted sweep.")
