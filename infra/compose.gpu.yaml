# Gives the monitor a GPU: docker compose -f infra/compose.yaml -f infra/compose.gpu.yaml up --build --detach
services:
  monitor:
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
