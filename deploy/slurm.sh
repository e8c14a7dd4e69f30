#!/usr/bin/env bash
# A sweep on SLURM that survives pre-emption and the time limit. From an environment with medcycle:
#
#   medcycle prepare --space ablation_losses --preset paper DATA_FLAGS...      # with internet
#   sbatch deploy/slurm.sh table3 --space ablation_losses --preset paper DATA_FLAGS...
#
# The first argument is the sweep's name, and the rest go to `medcycle sweep`. Set OUT for --out.
# The data, the cache, OUT and the Hugging Face cache must be at the same paths on every node.
#
# Tested: on one machine without a GPU, with stand-ins for srun and scontrol, through the time
# limit's signal, the requeue and the resume (acceptance/test_cluster.py). Never on a real SLURM.
#
#SBATCH --job-name=medcycle
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -euo pipefail

name=$1
shift
out=${OUT:-runs}
# A requeued job runs the sweep's own copy of the source, even if the checkout no longer imports.
if [[ -f $out/sweeps/$name/sweep.json ]]; then
    PYTHONPATH=$(realpath "$out/sweeps/$name/source")
    export PYTHONPATH
fi
medcycle=(python -P -m medcycle)

RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token HF_HUB_OFFLINE=1
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
address_of() { getent ahostsv4 "$1" | awk 'NR == 1 { print $1 }'; }
port=$((20000 + SLURM_JOB_ID % 10000))
head=$(address_of "${nodes[0]}"):$port

steps=()
trap 'kill "${steps[@]}" 2>/dev/null || true' EXIT
start_node() {
    local node=$1
    shift
    srun --nodes=1 --ntasks=1 --nodelist="$node" --overlap --quiet \
        "${medcycle[@]}" node --block --node-ip-address="$(address_of "$node")" \
        --num-cpus="$SLURM_CPUS_PER_TASK" --temp-dir="/tmp/ray-$SLURM_JOB_ID" "$@" >/dev/null &
    steps+=($!)
}
wait_for_nodes() {
    timeout 600 python - "$head" "$1" <<'PYTHON'
import socket, sys, time
import ray
host, port = sys.argv[1].split(":")
while socket.socket().connect_ex((host, int(port))):
    time.sleep(1)
ray.init(address=sys.argv[1], logging_level="ERROR")
while sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[2]):
    time.sleep(1)
PYTHON
}
start_node "${nodes[0]}" --head --port="$port"
wait_for_nodes 1
for node in "${nodes[@]:1}"; do start_node "$node" --address="$head"; done
wait_for_nodes "${#nodes[@]}"

"${medcycle[@]}" sweep "$@" --out "$out" --name "$name" --resume --address "$head" &
driver=$!
stop_driver() { kill -TERM "$driver" && wait "$driver" || true; }
# SLURM requeues a pre-empted job by itself, but not one that reaches its time limit.
trap 'stop_driver; scontrol requeue "$SLURM_JOB_ID"; exit' USR1
trap 'stop_driver; exit 143' TERM
wait "$driver"
