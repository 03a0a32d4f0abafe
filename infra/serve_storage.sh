#!/bin/sh
# SeaweedFS as S3 storage. Arguments go to `weed server`.
# Only its S3 port checks credentials, so everything else stays on loopback. Without keys it would let anyone in.
set -eu
: "${AWS_ACCESS_KEY_ID:?}" "${AWS_SECRET_ACCESS_KEY:?}"

exec weed server -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
  -master.volumeSizeLimitMB=1024 -volume.max=1000 -volume.minFreeSpace=100MiB -volume.preStopSeconds=0 \
  -s3 -s3.iam=false -s3.port.iceberg=0 "$@"
