groups:
  - name: xaigate
    rules:
      - alert: ChampionFailing
        expr: max by (model) (xaigate_champion_status{status="fail"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The champion of {{ $labels.model }} failed its last check and is still served."
      - alert: ChampionInconclusive
        expr: max by (model) (xaigate_champion_status{status="inconclusive"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The last check of the champion of {{ $labels.model }} was inconclusive."
      - alert: ChampionMissing
        expr: max by (model) (xaigate_champion_version) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} has lost its champion."
      - alert: ChampionRolledBack
        expr: max by (model) (delta(xaigate_ledger_entries{action="rollback"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} was rolled back in the last hour."
      - alert: ChampionMovedByHand
        expr: max by (model) (delta(xaigate_ledger_entries{action="manual"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The champion of {{ $labels.model }} was set outside the gate in the last hour."
      - alert: CheckOverdue
        expr: time() - min by (model) (xaigate_champion_due_timestamp_seconds) > 2 * 3600
        labels: {severity: warning}
        annotations:
          summary: "A check of {{ $labels.model }} has been due for over two hours."
      - alert: ModelUncheckable
        expr: max by (model) (xaigate_model_checkable) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The monitor cannot check {{ $labels.model }}, or cannot act on what it found."
      - alert: RegistryUnreachable
        expr: max(xaigate_registry_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The monitor cannot reach MLflow.
      - alert: MonitorStuck
        expr: time() - max(xaigate_monitor_last_poll_timestamp_seconds) > 2 * 3600
        labels: {severity: critical}
        annotations:
          summary: The monitor has not finished a poll for two hours.
      - alert: MonitorDown
        expr: absent(up{job="xaigate"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No monitor answers Prometheus.
