# Prometheus's alert rules for Stele. They expect the scrape job to be named stele. See docs/monitoring.md.
groups:
  - name: stele
    rules:
      - alert: SteleDown
        expr: up{job="stele"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: SteleRefusesWrites
        expr: stele_store_free_bytes <= stele_store_reserve_bytes
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} is down to its reserve, so writes are refused."

      - alert: SteleDiskFilling
        expr: predict_linear(stele_store_free_bytes[6h], 24 * 3600) < stele_store_reserve_bytes
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "At this rate {{ $labels.instance }} will refuse writes within a day."

      - alert: SteleManyErrors
        expr: |
          rate(stele_request_errors_total[5m]) / rate(stele_requests_total[5m]) > 0.05
          and rate(stele_request_errors_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.protocol }} requests to {{ $labels.instance }} fail."

      - alert: SteleSlowRequests
        expr: |
          histogram_quantile(0.99, rate(stele_request_duration_seconds_bucket[5m])) > 0.5
          and rate(stele_requests_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The slowest 1% of {{ $labels.protocol }} requests to {{ $labels.instance }} take {{ $value | humanizeDuration }}."
          description: "The console lists the slow queries."

      - alert: SteleCompactionsBehind
        expr: min_over_time(stele_store_level0_sublevels[10m]) >= 12
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes writes faster than it compacts them. Reads slow down, and then writes pause."

      - alert: SteleConnectionsNearLimit
        expr: stele_connections / stele_connections_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of the connections that ulimit -n allows."

      - alert: SteleLoginsFailing
        expr: increase(stele_logins_failed_total[10m]) > 50
        labels: {severity: warning}
        annotations:
          summary: "Many logins to {{ $labels.instance }} have a wrong password. The server's log names the clients."

      # The server forgets its last backup when it restarts, and Prometheus does not.
      - alert: SteleBackupOverdue
        expr: |
          time() - max_over_time(stele_backup_last_timestamp_seconds[26h]) > 26 * 3600
          and stele_backup_last_timestamp_seconds offset 26h >= 0
          and stele_backup_last_timestamp_seconds >= 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has sent no backup for 26 hours."

      - alert: SteleBackupFailed
        expr: increase(stele_backup_failures_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A backup of {{ $labels.instance }} failed. The server's log says why."

      - alert: SteleCriticalAdvice
        expr: stele_advice{severity="critical"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The advisor of {{ $labels.instance }} has a critical finding. Run stele advise."

      - alert: SteleRingMemberUnreachable
        expr: stele_ring_members_reachable < stele_ring_members - 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach every member of its ring."

      - alert: SteleRingQuorumsFailing
        expr: rate(stele_ring_quorum_failures_total[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Requests to {{ $labels.instance }} fail because too few of the ring's nodes answer."
