"""A `python` for deploy/slurm.sh that starts no Ray, and only says what it was asked to run."""

# Nodes run until they are stopped. The sweep runs while the file `hold` exists.
PYTHON = """#!/bin/bash
case "$*" in
*secrets*) echo token ;;
*ray.nodes*) until [[ -e nodes && $(wc -l <nodes) -ge ${@: -1} ]]; do sleep 0.1; done ;;
*"medcycle node"*)
    echo "$RAY_AUTH_TOKEN $(grep -o -- '--num-[cg]pus=[0-9]*' <<<"$*" | xargs)" >>nodes
    exec sleep 600 ;;
*)
    trap 'echo "The sweep was stopped."; exit 1' TERM
    echo "$*" >>sweeps
    while [[ -e hold ]]; do sleep 0.1; done
    exit "$(cat status 2>/dev/null || echo 0)" ;;
esac
"""


def write_program(file, text):
    file.parent.mkdir(exist_ok=True)
    file.write_text(text)
    file.chmod(0o755)
