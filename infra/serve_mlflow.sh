#!/bin/sh
# MLflow with authentication, on PostgreSQL and S3. Arguments go to `mlflow server`.
# The database is named by PGHOST, PGPORT, PGUSER, PGDATABASE and PGPASSWORD, so no password is in a URI or a log.
set -eu
: "${PGPASSWORD:?}" "${MLFLOW_AUTH_ADMIN_PASSWORD:?}" "${MLFLOW_FLASK_SERVER_SECRET_KEY:?}"
database="postgresql+psycopg2://${PGUSER:?}@${PGHOST:?}:${PGPORT:-5432}/${PGDATABASE:?}"

MLFLOW_AUTH_CONFIG_PATH=$(mktemp)
cat >"$MLFLOW_AUTH_CONFIG_PATH" <<EOF
[mlflow]
database_uri = $database
admin_username = admin
default_permission = READ
auth_cache_ttl_seconds = 30
EOF

export MLFLOW_AUTH_CONFIG_PATH
export MLFLOW_DISABLE_TELEMETRY=true AWS_EC2_METADATA_DISABLED=true
export MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false MLFLOW_ENABLE_AI_GATEWAY=false
# Uvicorn closes idle connections after 5 s, often just as a client sends on one, and not every request is repeated.
exec mlflow server --app-name basic-auth --backend-store-uri "$database" --artifacts-destination s3://mlflow \
  --uvicorn-opts "--timeout-keep-alive 3600" "$@"
