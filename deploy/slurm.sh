#!/usr/bin/env bash
# A sweep on SLURM that survives pre-emption and the time limit.
#
#   medcycle prepare FLAGS...                                         # where there is internet
#   COMMAND=doctor sbatch --time=15 deploy/slurm.sh table3 FLAGS...   # then read its log
#   sbatch deploy/slurm.sh table3 FLAGS...
#
# The first argument is the sweep's name, and the rest go to `medcycle sweep`. Flags of sbatch, such
# as --partition, --account or --nodes, override the #SBATCH lines below. Variables:
#
#   SETUP    a file to source first: `module load ...`, `source .venv/bin/activate`
#   OUT      the sweep's --out (default: runs)
#   COMMAND  sweep (default) or doctor
#
# The data, the cache, OUT and the Hugging Face cache must be at the same paths on every node.
# docs/clusters.md says how far this was tested.
#
#SBATCH --job-name=medcycle
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --mem=96G
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
name=${1:?"Give the sweep's name, and then its flags."}
flags=("${@:2}")
set -- # conda's `activate` would take them as its own
if [[ -n ${SETUP:-} ]]; then # before `set -u`, which module scripts do not survive
    source "$SETUP" || { echo "SETUP=$SETUP failed." >&2 && exit 2; }
fi
set -euo pipefail
out=${OUT:-runs} command=${COMMAND:-sweep}

# Bash runs a trap only between commands, so whatever takes long goes through `waited`.
steps=() current=
waited() {
    "$@" &
    current=$!
    wait "$current"
}
stop_current() { kill -TERM "$current" 2>/dev/null && wait "$current" || true; }
trap 'kill "${steps[@]}" 2>/dev/null || true' EXIT
# SLURM requeues a pre-empted job by itself, but not one that reaches its time limit.
trap 'stop_current; [[ $command != sweep ]] || scontrol requeue "$SLURM_JOB_ID"; exit 1' USR1
trap 'stop_current; exit 143' TERM

# A requeued job runs the sweep's own copy of the source, even if the checkout no longer imports.
if [[ $command == sweep && -f $out/sweeps/$name/sweep.json ]]; then
    PYTHONPATH=$(realpath "$out/sweeps/$name/source")${PYTHONPATH:+:$PYTHONPATH}
    export PYTHONPATH
fi
medcycle=(python -P -m medcycle)
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token HF_HUB_OFFLINE=1

# Since SLURM 22.05, srun does not inherit --cpus-per-task from sbatch.
srun=(srun --nodes=1 --ntasks=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" --overlap --quiet)
not_loopback() { awk '/^[0-9.]+$/ && !/^127\./ && !found++'; }
# A node's name need not resolve, and on Debian its own name gives 127.0.1.1.
address_of() {
    local known address
    known=$(scontrol show node "$1" | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p')
    address=$(getent ahostsv4 "$known" | cut -d ' ' -f 1 | not_loopback || true)
    [[ $address ]] || address=$("${srun[@]}" --nodelist="$1" hostname -I | tr ' ' '\n' | not_loopback)
    [[ $address ]] || { echo "Node $1 has no IPv4 address but loopback." >&2 && exit 2; }
    echo "$address"
}
start_node() {
    local node=$1 address
    shift
    address=$(address_of "$node")
    # SLURM's count of GPUs, since Ray's own does not know MIG slices.
    "${srun[@]}" --nodelist="$node" \
        bash -c 'exec "$@" ${SLURM_GPUS_ON_NODE:+--num-gpus=$SLURM_GPUS_ON_NODE}' bash \
        "${medcycle[@]}" node --block --node-ip-address="$address" \
        --num-cpus="$SLURM_CPUS_PER_TASK" --object-store-memory=$((2 ** 30)) \
        --temp-dir="/tmp/ray-$SLURM_JOB_ID" "$@" >/dev/null &
    steps+=($!)
}
wait_for_nodes() {
    waited timeout 600 python -c '
import socket, sys, time
import ray
host, port = sys.argv[1].split(":")
while socket.socket().connect_ex((host, int(port))):
    time.sleep(1)
ray.init(address=sys.argv[1], logging_level="ERROR")
while sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[2]):
    time.sleep(1)
' "$head" "$1" || { echo "Ray did not start on $1 nodes. Can they reach $head?" >&2 && exit 1; }
}

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
port=$((20000 + SLURM_JOB_ID % 10000))
head=$(address_of "${nodes[0]}"):$port
start_node "${nodes[0]}" --head --port="$port"
wait_for_nodes 1
for node in "${nodes[@]:1}"; do start_node "$node" --address="$head"; done
wait_for_nodes "${#nodes[@]}"
waited "${medcycle[@]}" "$command" "${flags[@]}" --out "$out" --name "$name" --resume --address "$head"
