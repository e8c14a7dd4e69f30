"""A sweep on two Ray nodes with four logical GPUs each, recorded on MLflow with PostgreSQL.

The tracking server is down for a minute, and the second node is killed midway. test_cluster.py runs
this inside new user, network, mount and PID namespaces, so nothing has a route out or outlives it.
"""

import os
import secrets
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psutil
import requests

from acceptance.recorded import assert_matches_a_lone_run, trial_runs
from medcycle.harness.disk.record import Record
from medcycle.results import store
from tests.invented import write_iu

HEAD, WORKER, SERVER = "10.77.0.1", "10.77.0.2", "http://127.0.0.1:5000"
CHECKOUT, BIN = Path(__file__).parents[1], Path(sys.executable).parent
SPACE = """
set: {train.batch_size: 4, train.epochs: 10, train.log_every: 2, train.validate_every: 2}
arms: {a: {}, b: {loss.adv: 0}}
seeds: 5
table: {metrics: [bleu_4, val/word_count]}
"""
NODE = ["--block", "--num-gpus=4", "--num-cpus=1", "--object-store-memory=200000000"]
# A plug-in. Its trials accept a GPU that is only a number, and train on the CPU.
MADE_UP_GPUS = f"""
{(CHECKOUT / "examples/metric.py").read_text()}
from medcycle.harness.trial import gpu

gpu.claim = lambda share: None
"""


def start(*command, log):
    """Starts a command in the background, with its output appended to the file `log`."""
    with Path(log).open("a") as file:
        return psutil.Popen([*map(str, command)], stdout=file, stderr=subprocess.STDOUT)


def until(condition, seconds=400):
    """Waits for a condition. The deadline only keeps a broken check from hanging."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"timed out at line {condition.__code__.co_firstlineno}"
        time.sleep(0.5)


def kill(process):
    """Kills a process that this check started, and its descendants."""
    for member in (process, *process.children(recursive=True)):
        if member.is_running():
            member.kill()


def start_postgres():
    programs = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
    unprivileged = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]  # it refuses root
    initdb = [programs / "initdb", "--no-sync", "--username=mlflow", "--auth=trust", "postgres"]
    subprocess.run([*unprivileged, *initdb], check=True, capture_output=True)
    start(*unprivileged, programs / "postgres", "-D", "postgres", "-k", "", log="postgres.log")
    until(lambda: "ready to accept" in Path("postgres.log").read_text())


def start_mlflow():
    def answers():
        try:
            return requests.get(f"{SERVER}/health", timeout=5).ok
        except requests.RequestException:
            return False

    database = "postgresql+psycopg2://mlflow@127.0.0.1/postgres"
    flags = ["--workers=1", "--port=5000", f"--backend-store-uri={database}"]
    server = start(BIN / "mlflow", "server", *flags, log="mlflow.log")
    until(answers)
    return server


def start_cluster():
    """Starts a head and a second Ray node, and returns the second.

    That node has its own network and host name, and none of the source or plug-ins.
    """
    head = ["--head", f"--node-ip-address={HEAD}", "--port=6379", *NODE]
    start(BIN / "medcycle", "node", *head, log="head.log")
    until(lambda: "runtime started" in Path("head.log").read_text())
    hide = [
        f"mount -t tmpfs none {CHECKOUT / part}"
        for part in ("medcycle", "harness", "model", "examples")
    ]
    setup = [
        "hostname second",
        *hide,
        "until ip link show two; do sleep 0.1; done",
        f"ip addr add {WORKER}/24 dev two && ip link set two up && ip link set lo up",
        f"exec ray start --address={HEAD}:6379 --node-ip-address={WORKER} {' '.join(NODE)}",
    ]
    own = [
        "unshare",
        "--net",
        "--uts",
        "--mount",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ]
    node = start(*own, "sh", "-ec", "\n".join(setup), log="second.log")
    until(lambda: node.children())
    subprocess.run(["ip", "link", "set", "two", "netns", str(node.pid)], check=True)
    until(lambda: "runtime started" in Path("second.log").read_text())
    return node


def main():
    link = f"ip link add one type veth peer name two && ip addr add {HEAD}/24 dev one"
    subprocess.run(f"{link} && ip link set one up", shell=True, check=True)
    # The link goes when the second node does, and must not take the head's address with it.
    subprocess.run(["ip", "addr", "add", f"{HEAD}/32", "dev", "lo"], check=True)
    os.environ.update(
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        RAY_worker_niceness="0",  # both nodes share these cores, so neither may yield to the other
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        PATH=f"{BIN}:{os.environ['PATH']}",
    )
    os.environ.pop("PYTHONPATH", None)
    write_iu(Path("data"))
    Path("space.yaml").write_text(SPACE)
    start_postgres()
    server = start_mlflow()
    node = start_cluster()
    flags = ["--space=space.yaml", "--data=data", "--cache=cache", "--preset=smoke"]
    Path("stand_in.py").write_text(MADE_UP_GPUS)
    flags += ["--plugin=stand_in.py"]
    subprocess.run(["medcycle", "prepare", *flags], check=True, capture_output=True)
    flags += [f"--address={HEAD}:6379", f"--tracking-uri={SERVER}", "--storage=shared"]
    greedy = subprocess.run(
        ["medcycle", "sweep", *flags, "--gpus-per-trial=5"], capture_output=True
    )
    assert (greedy.returncode, b"largest node has 4" in greedy.stderr) == (2, True), greedy

    # Without the stand-in, the first trial finds that its GPU is none.
    bare = [*flags, "--space=ablation_losses", "--out=bare", "--tracking-uri=sqlite:///bare.db"]
    bare = [flag for flag in bare if not flag.startswith(("--plugin", "--storage"))]
    refused = subprocess.run(["medcycle", "sweep", *bare], capture_output=True, text=True)
    assert (refused.returncode, "was given a GPU. On " in refused.stderr) == (1, True), refused
    assert not list(Path("bare").rglob("*.safetensors"))

    sweep = start("medcycle", "sweep", *flags, "--checkpoint-seconds=1", log="sweep.log")

    def trials_on_second_node():
        assert sweep.poll() is None, Path("sweep.log").read_text()
        histories = [file.read_text() for file in Path("shared").glob("*/*/history.json")]
        return sum("on second" in history for history in histories)

    until(lambda: trials_on_second_node() >= 3)
    kill(server)
    down_at = time.monotonic()
    time.sleep(3)
    node.kill()
    time.sleep(60 - (time.monotonic() - down_at))
    start_mlflow()
    code = sweep.wait(900)
    print(shown := Path("sweep.log").read_text())
    assert code == 0
    assert "2 nodes, 8 GPUs" in shown and "8 at a time" in shown and "store is back" in shown

    retried = [entry.name for entry in Record(Path("runs/sweeps/space")).entries() if entry.faults]
    trials = trial_runs(SERVER)
    assert len(trials) == 10 and retried
    for run, points in trials.values():
        assert points.pop("val/word_count"), "the plug-in has reached its node"
        assert_matches_a_lone_run(run, points, "cache")
        assert "test/iu_xray/bleu_4" in points and run.data.tags[store.ROLE] == "arm"
    stored = [file for file in Path("mlartifacts").rglob("*.*") if file.suffix != ".safetensors"]
    stored = [file for file in stored if "/code/medcycle/" not in str(file)]  # our phrases
    assert stored and not [file for file in stored if b"no pneumoth" in file.read_bytes().lower()]
    folders = Counter(file.parent.name for file in Path("mlartifacts").rglob("model.safetensors"))
    assert folders == {"checkpoint": 10, "data": 2}, "the winner is in its run and among the models"
    print(f"All 10 trials match lone runs; {len(retried)} of them lost their node.")


if __name__ == "__main__":
    main()
