# promtool test rules monitoring/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - name: a healthy monitor raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="xaigate"}', values: 1x200}
      - {series: xaigate_registry_up, values: 1x200}
      - {series: xaigate_monitor_last_poll_timestamp_seconds, values: 0+60x200}
      - {series: 'xaigate_model_checkable{model="m"}', values: 1x200}
      - {series: 'xaigate_champion_version{model="m"}', values: 2x200}
      - {series: 'xaigate_champion_status{model="m",status="pass"}', values: 1x200}
      - {series: 'xaigate_champion_status{model="m",status="fail"}', values: 0x200}
      - {series: 'xaigate_champion_status{model="m",status="inconclusive"}', values: 0x200}
      - {series: 'xaigate_champion_due_timestamp_seconds{model="m"}', values: 86400x200}
      - {series: 'xaigate_ledger_entries{model="m",action="promote"}', values: 1x170 2x29}
      - {series: 'xaigate_ledger_entries{model="m",action="rollback"}', values: 3x200}
      - {series: 'xaigate_ledger_entries{model="m",action="manual"}', values: 1x200}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 180m, exp_samples: []}

  - name: only a champion that stays in doubt is reported
    interval: 1m
    input_series:
      - {series: 'xaigate_champion_status{model="stays",status="fail"}', values: 0 1x9}
      - {series: 'xaigate_champion_status{model="replaced",status="fail"}', values: 0 0 0 0 0 1 0x4}
      - {series: 'xaigate_champion_status{model="unsure",status="inconclusive"}', values: 1x10}
      - {series: 'xaigate_champion_version{model="gone"}', values: 4 0x9}
    alert_rule_test:
      - alertname: ChampionFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {model: stays, severity: critical}
            exp_annotations: {summary: The champion of stays failed its last check and is still served.}
      - alertname: ChampionInconclusive
        eval_time: 5m
        exp_alerts:
          - exp_labels: {model: unsure, severity: warning}
            exp_annotations: {summary: The last check of the champion of unsure was inconclusive.}
      - alertname: ChampionMissing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {model: gone, severity: critical}
            exp_annotations: {summary: gone has lost its champion.}

  - name: a move by hand and its rollback are reported for an hour
    interval: 1m
    input_series:
      - {series: 'xaigate_ledger_entries{model="m",action="manual"}', values: 0x4 1x90}
      - {series: 'xaigate_ledger_entries{model="m",action="rollback"}', values: 0x6 1x90}
    alert_rule_test:
      - alertname: ChampionMovedByHand
        eval_time: 10m
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations: {summary: The champion of m was set outside the gate in the last hour.}
      - alertname: ChampionRolledBack
        eval_time: 10m
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations: {summary: m was rolled back in the last hour.}
      - {alertname: ChampionMovedByHand, eval_time: 80m, exp_alerts: []}
      - {alertname: ChampionRolledBack, eval_time: 80m, exp_alerts: []}

  - name: outages are reported once they last
    interval: 1m
    input_series:
      - {series: 'up{job="xaigate"}', values: 1 0x20}
      - {series: xaigate_registry_up, values: 1 0x20}
      - {series: 'xaigate_model_checkable{model="m"}', values: 1 0x20}
    alert_rule_test:
      - {alertname: MonitorDown, eval_time: 3m, exp_alerts: []}
      - {alertname: RegistryUnreachable, eval_time: 3m, exp_alerts: []}
      - {alertname: ModelUncheckable, eval_time: 8m, exp_alerts: []}
      - alertname: MonitorDown
        eval_time: 8m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: {summary: No monitor answers Prometheus.}}
      - alertname: RegistryUnreachable
        eval_time: 8m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: {summary: The monitor cannot reach MLflow.}}
      - alertname: ModelUncheckable
        eval_time: 15m
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations: {summary: "The monitor cannot check m, or cannot act on what it found."}

  - name: a monitor that answers but does no work is reported
    interval: 1m
    input_series:
      - {series: xaigate_monitor_last_poll_timestamp_seconds, values: 60x150}
      - {series: 'xaigate_champion_due_timestamp_seconds{model="m"}', values: 60x150}
    alert_rule_test:
      - {alertname: MonitorStuck, eval_time: 100m, exp_alerts: []}
      - {alertname: CheckOverdue, eval_time: 100m, exp_alerts: []}
      - alertname: MonitorStuck
        eval_time: 130m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: The monitor has not finished a poll for two hours.}
      - alertname: CheckOverdue
        eval_time: 130m
        exp_alerts:
          - exp_labels: {model: m, severity: warning}
            exp_annotations: {summary: A check of m has been due for over two hours.}
