global:
  scrape_interval: 30s
  evaluation_interval: 30s
rule_files: [rules.yml]
scrape_configs:
  - job_name: xaigate
    static_configs:
      - targets: ["monitor:9464"]
