# From the top of the repository: docker build -f infra/Dockerfile -t xaigate .
ARG BASE=python:3.11-slim-bookworm

# The tracking server alone, without torch.
FROM ${BASE} AS mlflow
COPY constraints.txt /opt/xaigate/
RUN pip install --no-cache-dir --constraint /opt/xaigate/constraints.txt boto3 'mlflow[auth]' psycopg2-binary \
    && useradd --create-home mlflow
COPY infra/serve_mlflow.sh infra/set_up.py /opt/xaigate/
USER mlflow
WORKDIR /home/mlflow
ENV MLFLOW_DISABLE_TELEMETRY=true AWS_EC2_METADATA_DISABLED=true
ENTRYPOINT ["sh", "/opt/xaigate/serve_mlflow.sh"]

# CUDA 13 and cuDNN come as the wheels pinned in constraints.txt, which torch and ONNX Runtime share. The host
# supplies only the driver (docker run --gpus all); without one the same image runs on the CPU.
FROM ${BASE} AS xaigate
# DVC needs git, and Triton a C compiler.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc git libc6-dev \
    && rm -rf /var/lib/apt/lists/*
COPY constraints.txt /opt/xaigate/
# The gigabytes get a layer of their own, so that a change of code does not fetch them again.
RUN pip install --no-cache-dir --constraint /opt/xaigate/constraints.txt torch torchvision
COPY pyproject.toml LICENSE MLproject README.md /opt/xaigate/
COPY .github /opt/xaigate/.github
COPY conf /opt/xaigate/conf
COPY pipelines /opt/xaigate/pipelines
COPY src /opt/xaigate/src
RUN pip install --no-cache-dir --constraint /opt/xaigate/constraints.txt /opt/xaigate \
    && useradd --create-home xaigate \
    && install --directory --owner xaigate /project
USER xaigate
WORKDIR /project
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENTRYPOINT ["xaigate"]
CMD ["--help"]
