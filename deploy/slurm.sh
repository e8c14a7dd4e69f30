#!/usr/bin/env bash
# A sweep on SLURM that survives pre-emption and the time limit.
#
#   SIZE="--nodes=2 --gpus-per-node=4 --cpus-per-task=16 --mem=96G"
#   medcycle prepare FLAGS...                                               # where there is internet
#   COMMAND=doctor sbatch $SIZE --time=15 deploy/slurm.sh table3 FLAGS...   # then read its log
#   sbatch $SIZE deploy/slurm.sh table3 FLAGS...
#
# The first argument is the sweep's name, and the rest go to `medcycle sweep`. Ask for GPUs, cores
# and memory with whichever flags of sbatch your cluster wants. No #SBATCH line below asks for them,
# because sbatch would refuse it beside another form, such as --mem beside --mem-per-cpu. Variables:
#
#   SETUP    a file to source first: `module load ...`, `source .venv/bin/activate`
#   OUT      the sweep's --out (default: runs)
#   COMMAND  sweep (default) or doctor
#
# The data, the cache, OUT and the Hugging Face cache must be at the same paths on every node.
# docs/clusters.md says how far this was tested.
#
#SBATCH --job-name=medcycle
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
out=${OUT:-runs}
command=${COMMAND:-sweep}

# Without this check the sweep would spend its day on CPUs, or take GPUs of other people's jobs.
on_cpus=' --gpus-per-trial[ =]0(\.0*)? '
if [[ -z ${SLURM_GPUS_ON_NODE:-}${SLURM_JOB_GPUS:-} && ! " ${flags[*]} " =~ $on_cpus ]]; then
    echo "This job has no GPU. Give sbatch flags such as --nodes=2 --gpus-per-node=4" \
        "--cpus-per-task=16 --mem=96G. To train on CPUs, give the sweep --gpus-per-trial 0." >&2
    exit 2
fi

# Bash runs a trap only between commands, so whatever takes long goes through `waited`.
current=
waited() {
    "$@" &
    current=$!
    wait "$current"
}
stop_current() { kill -TERM "$current" 2>/dev/null && wait "$current" || true; }
stop_and_requeue() {
    trap '' USR1 # each node sends one
    trap - EXIT
    stop_current
    [[ $command != sweep ]] || scontrol requeue "$SLURM_JOB_ID"
}
in_grace_time() {
    local job
    job=$(scontrol show job "$SLURM_JOB_ID")
    [[ $job =~ JobState=RUNNING && $job =~ PreemptTime=[0-9] ]]
}
# SLURM does not requeue a job that reaches its time limit. Nor, before 24.05, one that ends within
# the grace time of a pre-emption, as this one does: that time begins with a signal that stops Ray.
trap 'stop_and_requeue; exit 1' USR1
trap 'stop_current; exit 143' TERM
trap '(($? == 0)) || ! in_grace_time || stop_and_requeue' EXIT

# A requeued job runs the sweep's own copy of the source, even if the checkout no longer imports.
if [[ $command == sweep && -f $out/sweeps/$name/sweep.json ]]; then
    PYTHONPATH=$(realpath "$out/sweeps/$name/source")${PYTHONPATH:+:$PYTHONPATH}
    export PYTHONPATH
fi
medcycle=(python -P -m medcycle)
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token HF_HUB_OFFLINE=1

# A step takes all that the job has on one node. It would inherit these sizes, which mean otherwise.
unset "${!SLURM_GPUS@}" "${!SLURM_NTASKS@}" SLURM_{CPUS,MEM}_PER_GPU SLURM_{CPUS,TRES}_PER_TASK
# From the job's lines of the form "Nodes=n[1-2] CPU_IDs=0-3 Mem=4000 GRES=gpu:a100:2(IDX:0-1)".
gpus_of() {
    local group gres
    scontrol --details show job "$SLURM_JOB_ID" | sed -n 's/^ *Nodes=\([^ ]*\) .*GRES=/\1 /p' |
        while read -r group gres; do
            if scontrol show hostnames "$group" | grep -Fx "$1" >/dev/null; then
                grep -oE 'gpu[^,]*:[0-9]+\(IDX' <<<"$gres" || true
            fi
        done | awk -F : '{ count += $NF } END { if (count) print count }'
}
run_on() {
    local gpus others
    gpus=$(gpus_of "$1") # after sbatch --gpus, a step gets none or too few unless it asks
    # SLURM checks that count against every node that is not excluded, and some may have fewer.
    others=$(printf '%s\n' "${nodes[@]}" | grep -Fxv "$1" | paste -sd , || true)
    # After sbatch's own --export, a step would lack SETUP's variables and Ray's token.
    srun --nodelist="$1" --nodes=1 --ntasks=1 --whole --overlap --export=ALL --quiet \
        ${gpus:+"--gres=gpu:$gpus"} ${others:+"--exclude=$others"} "${@:2}"
}
not_loopback() { awk '/^[0-9.]+$/ && !/^127\./ && !found++'; }
# A node's name need not resolve, and on Debian its own name gives 127.0.1.1.
address_of() {
    local known address
    known=$(scontrol show node "$1" | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p')
    address=$(getent ahostsv4 "$known" | cut -d ' ' -f 1 | not_loopback || true)
    [[ $address ]] || address=$(run_on "$1" hostname -I | tr ' ' '\n' | not_loopback)
    [[ $address ]] || { echo "Node $1 has no IPv4 address but loopback." >&2 && exit 2; }
    echo "$address"
}
started=0
start_node() {
    local node=$1 address
    shift
    address=$(address_of "$node")
    # Nodes that share /tmp would unpack the source into one folder at the same time.
    local scratch=/tmp/ray-$SLURM_JOB_ID-$((++started))
    # SLURM's counts, since Ray's own ignore the job's share of the cores and do not know MIG slices.
    local counted='exec "$@" --num-cpus="$SLURM_CPUS_ON_NODE"'
    counted+=' ${SLURM_GPUS_ON_NODE:+--num-gpus=$SLURM_GPUS_ON_NODE}'
    {
        run_on "$node" bash -c "$counted" bash \
            "${medcycle[@]}" node --block --node-ip-address="$address" \
            --object-store-memory=$((2 ** 30)) --temp-dir="$scratch" "$@" || true
        # Without its node the sweep might wait for ever.
        if in_grace_time; then kill -USR1 $$; fi
    } >/dev/null &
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
