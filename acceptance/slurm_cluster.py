"""Starts a real SLURM cluster of two nodes, each with two made-up GPUs.

The caller must be root in network, mount, PID and host-name namespaces of its own, so that nothing
has a route out or outlives it.

As on many real clusters, n1's own name resolves to 127.0.1.1, and n2's does not resolve at all.
"""

import os
import secrets
import subprocess
from pathlib import Path

from acceptance.two_nodes import HEAD, WORKER, start, until

CONFIGURATION = """
ClusterName=own
SlurmctldHost=n1({head})
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=30
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
GresTypes=gpu
ReturnToService=2
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/slurmd-%n.pid
NodeName=n1 CPUs=4 RealMemory=100000 Gres=gpu:2
NodeName=n2 NodeAddr={worker} CPUs=4 RealMemory=100000 Gres=gpu:2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
DefMemPerCPU=1000
PartitionName=cards Nodes=n1,n2 MaxTime=INFINITE State=UP PriorityTier=1 GraceTime=600
PartitionName=urgent Nodes=n1,n2 MaxTime=INFINITE State=UP PriorityTier=2
"""


def shell(script):
    return subprocess.run(
        ["bash", "-ec", script], check=True, stdout=subprocess.PIPE, text=True
    ).stdout.strip()


def start_slurm():
    """Starts the controller and both nodes, and returns the path of slurm.conf."""
    (folder := Path("slurm").absolute()).mkdir()
    (folder / "slurm.conf").write_text(
        CONFIGURATION.format(folder=folder, head=HEAD, worker=WORKER)
    )
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
    for node, address in {"n1": "127.0.1.1", "n2": HEAD}.items():
        (folder / f"hosts-{node}").write_text(f"127.0.0.1 localhost\n{address} n1\n")
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    shell(f"""
        hostname n1 && mount --bind {folder}/hosts-n1 /etc/hosts
        ip link set lo up && ip link add one type veth peer name two
        ip addr add {HEAD}/24 dev one && ip link set one up
    """)
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed", "log")]
    start("munged", "-Ff", f"--socket={folder}/munge.socket", *files, log=folder / "munged.log")
    until((folder / "munge.socket").exists)
    start("slurmctld", "-D", log=folder / "slurmctld.log")
    start("slurmd", "-D", "-N", "n1", log=folder / "n1.log")
    second = f"""
        hostname n2 && mount --bind {folder}/hosts-n2 /etc/hosts
        until ip link show two; do sleep 0.1; done
        ip addr add {WORKER}/24 dev two && ip link set two up && ip link set lo up
        exec slurmd -D -N n2
    """
    node = start("unshare", "--net", "--uts", "--mount", "sh", "-ec", second, log=folder / "n2.log")
    until(lambda: "does not exist" in (folder / "n2.log").read_text())
    shell(f"ip link set two netns {node.pid}")
    until(lambda: shell("sinfo --noheader --format='%D %t' || true") == "2 idle", 60)
    return folder / "slurm.conf"


def field(job, name):
    """Returns one field of `scontrol show job`, such as JobState."""
    return shell(f"scontrol show job {job}").partition(f" {name}=")[2].split()[0]


def log_when_ended(job, state):
    """Waits for a job to end, asserts its final state, and returns its log on one line."""
    until(lambda: field(job, "JobState") not in ("PENDING", "RUNNING", "COMPLETING"), 900)
    print(log := Path(f"slurm-{job}.out").read_text())
    assert field(job, "JobState") == state
    return " ".join(log.split())


def preempt(job):
    """Has another job take the nodes. This one must be requeued before its grace time ends."""
    shell("sbatch --partition=urgent --nodes=2 --exclusive --wrap=true")
    until(lambda: field(job, "JobState") not in ("RUNNING", "COMPLETING"), 300)
    assert field(job, "JobState") == "PENDING"
