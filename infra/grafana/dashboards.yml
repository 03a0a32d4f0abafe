apiVersion: 1
providers:
  - {name: xaigate, type: file, options: {path: /etc/grafana/dashboards}}
