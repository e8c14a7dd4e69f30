"""deploy/slurm.sh on a real SLURM, with a stand-in for Python: each way to ask for resources, and
each way for a job to end."""

from pathlib import Path

from acceptance.slurm_cluster import field, log_when_ended, preempt, shell, start_slurm
from acceptance.two_nodes import CHECKOUT, until
from tests.slurm_stand_in import PYTHON, write_program

# The flags of sbatch, and the cores and GPUs that each node must then offer.
SIZES = {
    "--nodes=2 --gpus-per-node=2 --cpus-per-task=3 --mem=9G": [(3, 2), (3, 2)],
    "--gres=gpu:1": [(1, 1)],
    "--nodes=2 --gres=gpu:2 --cpus-per-task=4 --mem-per-cpu=1G": [(4, 2), (4, 2)],
    "--gpus=1 --cpus-per-task=2": [(2, 1)],
    "--gpus=4 --cpus-per-gpu=2": [(4, 2), (4, 2)],
    "--nodes=2 --gpus=3 --cpus-per-gpu=2 --mem-per-gpu=1G": [(2, 1), (4, 2)],
    "--nodes=2 --gpus-per-node=1 --cpus-per-gpu=3 --mem-per-cpu=1G": [(3, 1), (3, 1)],
    "--nodes=2 --ntasks-per-node=2 --gpus-per-task=1 --cpus-per-task=2": [(4, 2), (4, 2)],
    "--nodes=2 --gres=gpu:2 --exclusive": [(4, 2), (4, 2)],
    "--nodes=2 --gres=gpu:1 --export=SETUP=setup.sh": [(1, 1), (1, 1)],
}


def submit(sizes, flags=""):
    for record in ("nodes", "sweeps"):
        Path(record).unlink(missing_ok=True)
    script = f"{CHECKOUT}/deploy/slurm.sh mine {flags}"
    return shell(f"SETUP=setup.sh sbatch --parsable --partition=cards {sizes} {script}")


def nodes():
    return sorted(Path("nodes").read_text().splitlines())


def main():
    configuration = start_slurm()
    write_program(Path("bin/python"), PYTHON)
    Path("setup.sh").write_text(f"export PATH={Path.cwd()}/bin:$PATH SLURM_CONF={configuration}")
    for sizes, counts in SIZES.items():
        print(sizes, flush=True)
        log_when_ended(submit(sizes), "COMPLETED")
        assert nodes() == [f"token --num-cpus={c} --num-gpus={g}" for c, g in counts], nodes()

    assert "has no GPU" in log_when_ended(submit(""), "FAILED")
    log_when_ended(submit("--cpus-per-task=2", "--gpus-per-trial 0"), "COMPLETED")
    assert nodes() == ["token --num-cpus=2"]

    # Requeued once by a pre-emption, the job then fails by itself, and stays failed.
    Path("hold").touch()
    job = submit("--nodes=2 --gres=gpu:1")
    until(Path("sweeps").exists)
    Path("nodes").unlink()
    preempt(job)
    Path("status").write_text("1")
    Path("hold").unlink()
    assert "The sweep was stopped" in log_when_ended(job, "FAILED")
    assert field(job, "Restarts") == "1"

    Path("hold").touch()
    job = submit("--nodes=2 --gres=gpu:1")
    until(Path("sweeps").exists)
    shell(f"scancel {job}")
    log_when_ended(job, "CANCELLED")
    assert field(job, "Restarts") == "0"
