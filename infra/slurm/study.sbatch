#!/bin/bash
# A study on a Ray cluster that lasts as long as the job; see docs/cluster.md. From the project folder, with
# xaigate's environment active:
#   sbatch --nodes=4 --gpus-per-node=4 --cpus-per-task=32 study.sbatch chest-xray data.root=DIR ray.gpus=0.5
# If its time runs out, submit it again: finished work is kept.
#SBATCH --job-name=xaigate
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
set -euo pipefail

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
ip=$(getent ahostsv4 "$head" | awk 'NR == 1 {print $1}')
port=$((20000 + SLURM_JOB_ID % 10000))

# Other users reach these nodes, and whoever reaches Ray can run code as you. The token stays out of command lines.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token

start=(python -m xaigate.cluster.connection --block --num-cpus="${SLURM_CPUS_PER_TASK:?Give sbatch --cpus-per-task}"
  --min-worker-port=0 --max-worker-port=0 --object-store-memory=100000000 --temp-dir="/tmp/ray-$SLURM_JOB_ID")
step=(srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0)
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT

"${step[@]}" --nodes=1 --ntasks=1 --nodelist="$head" "${start[@]}" --head --no-monitor --node-ip-address="$ip" --port="$port" &
until (exec 3<>"/dev/tcp/$ip/$port") 2>/dev/null; do
  kill -0 $! # ends the job if the head could not start
  sleep 1
done
if ((others = SLURM_JOB_NUM_NODES - 1)); then
  "${step[@]}" --nodes="$others" --ntasks="$others" --exclude="$head" "${start[@]}" --address="$ip:$port" &
fi

# Nodes that come late are used as they come. They share the project folder; if yours do not, add ray.store=URL.
xaigate run "$@" executor=ray ray.address="$ip:$port"
