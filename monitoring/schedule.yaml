# Settings of `xaigate monitor`, read from the project's folder. These are the defaults; monitor.KEY=VALUE overrides.
poll: 30                # seconds between looks at the registry
schedule: "0 3 * * *"   # when unchanged champions are checked again: cron, in UTC, weekdays by name; null for never
rollback: bypassed      # bypassed: failing versions that skipped the gate, and changed bytes. Also: failing, never
patience: 3             # failed polls in a row before an outage is alerted on
host: 127.0.0.1         # Prometheus metrics
port: 9464              # null serves none
