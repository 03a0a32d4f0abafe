#!/bin/sh
# Writes random passwords to infra/.env, which compose reads. An existing file is kept: the volumes remember them.
set -euC
cd "$(dirname "$0")"
[ ! -e .env ] || { echo "$PWD/.env exists already." >&2; exit 1; }
umask 077
{
  for name in POSTGRES_PASSWORD S3_ACCESS_KEY S3_SECRET_KEY MLFLOW_ADMIN_PASSWORD MLFLOW_SECRET_KEY \
    MONITOR_PASSWORD GRAFANA_PASSWORD; do
    echo "$name=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')"
  done
  echo "PROJECT_USER=$(id -u):$(id -g)"
  echo "XAIGATE_WEBHOOK_URL="
} >.env
echo "Wrote $PWD/.env"
