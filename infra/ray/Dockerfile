# From the top of the repository, after the image in infra/Dockerfile:
#   docker build -f infra/ray/Dockerfile -t REGISTRY/xaigate-ray .
FROM xaigate
USER root
# KubeRay submits jobs through Ray's dashboard, which is in ray[default], and probes pods with wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir --constraint /opt/xaigate/constraints.txt 'ray[default]'
USER xaigate
ENTRYPOINT []
