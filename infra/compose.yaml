# infra/write_secrets.sh && docker compose -f infra/compose.yaml up --build --detach
name: xaigate

x-s3: &s3
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run infra/write_secrets.sh}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run infra/write_secrets.sh}
  AWS_ENDPOINT_URL: http://storage:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-mlflow-image: &mlflow-image
  context: ..
  dockerfile: infra/Dockerfile
  target: mlflow

x-patience: &patience
  interval: 5s
  timeout: 10s
  retries: 60

services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run infra/write_secrets.sh}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
    restart: unless-stopped

  storage:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, /serve_storage.sh, -dir=/data, -s3.ip.bind=0.0.0.0]
    environment: *s3
    ports: ["127.0.0.1:${S3_PORT:-8333}:8333"]
    volumes: [storage:/data, ./serve_storage.sh:/serve_storage.sh:ro]
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
    restart: unless-stopped

  mlflow:
    build: *mlflow-image
    command:
      - --host=0.0.0.0
      - --workers=2
      - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
    environment:
      <<: *s3
      PGHOST: postgres
      PGUSER: mlflow
      PGDATABASE: mlflow
      PGPASSWORD: ${POSTGRES_PASSWORD:?run infra/write_secrets.sh}
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_ADMIN_PASSWORD:?run infra/write_secrets.sh}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SECRET_KEY:?run infra/write_secrets.sh}
    ports: ["127.0.0.1:${MLFLOW_PORT:-5000}:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      storage: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]
    init: true
    restart: unless-stopped

  set-up:
    build: *mlflow-image
    entrypoint: [python, /opt/xaigate/set_up.py]
    environment:
      <<: *s3
      MLFLOW_TRACKING_URI: http://mlflow:5000
      MLFLOW_TRACKING_USERNAME: admin
      MLFLOW_TRACKING_PASSWORD: ${MLFLOW_ADMIN_PASSWORD:?run infra/write_secrets.sh}
      MONITOR_PASSWORD: ${MONITOR_PASSWORD:?run infra/write_secrets.sh}
    depends_on:
      mlflow: {condition: service_healthy}

  monitor:
    build:
      context: ..
      dockerfile: infra/Dockerfile
      target: xaigate
    command: [monitor, monitor.host=0.0.0.0]
    # The project holds the policies and the prepared sets. The monitor works in it as its owner.
    user: ${PROJECT_USER:?run infra/write_secrets.sh}
    volumes: ["${PROJECT_DIR:-..}:/project"]
    environment:
      <<: *s3
      HOME: /tmp
      USER: monitor
      DVC_SITE_CACHE_DIR: /tmp/dvc
      MLFLOW_TRACKING_URI: http://mlflow:5000
      MLFLOW_TRACKING_USERNAME: monitor
      MLFLOW_TRACKING_PASSWORD: ${MONITOR_PASSWORD:?run infra/write_secrets.sh}
      XAIGATE_WEBHOOK_URL: ${XAIGATE_WEBHOOK_URL:-}
    depends_on:
      set-up: {condition: service_completed_successfully}
    init: true
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - prometheus:/prometheus
      - ../monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/rules.yml:/etc/prometheus/rules.yml:ro
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run infra/write_secrets.sh}
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/xaigate.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/xaigate.yml:ro
      - ../monitoring/dashboard.json:/etc/grafana/dashboards/xaigate.json:ro
    restart: unless-stopped

volumes:
  postgres:
  storage:
  prometheus:
  grafana:
