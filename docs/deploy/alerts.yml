# Alert rules for Prometheus. They expect one job for each cluster, with a name that starts with klamm.
groups:
  - name: klamm
    rules:
      - alert: KlammDown
        expr: up{job=~"klamm.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot be scraped.'
      - alert: KlammNotReady
        expr: klamm_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Node {{ $labels.node }} is not ready. Its /readyz says why.'
      - alert: KlammNoActiveController
        expr: sum by (job) (klamm_active_controller) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'No controller is active, so leaders cannot change. Start a majority of the controllers.'
      - alert: KlammOfflinePartitions
        expr: max by (job) (klamm_cluster_offline_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} partitions have no leader, and serve nobody.'
      - alert: KlammUnderMinISR
        expr: sum by (job) (klamm_under_min_isr_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} partitions have too few replicas in sync, and refuse writes with acks=all.'
      - alert: KlammUnderReplicated
        expr: sum by (job) (klamm_under_replicated_partitions) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} partitions have a replica that is not in sync.'
      - alert: KlammDiskFailed
        expr: klamm_disk_failed == 1
        labels: {severity: critical}
        annotations:
          summary: 'The folder {{ $labels.folder }} of node {{ $labels.node }} has failed.'
      - alert: KlammDiskAlmostFull
        expr: klamm_disk_free_bytes / klamm_disk_size_bytes < 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The folder {{ $labels.folder }} of node {{ $labels.node }} has {{ $value | humanizePercentage }} free.'
      - alert: KlammGroupLagGrowing
        # The group's series moves with its coordinator, hence the max and the subquery.
        expr: >-
          max by (job, group, topic) (klamm_group_lag_records) > 10000
          and deriv((max by (job, group, topic) (klamm_group_lag_records))[10m:1m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Group {{ $labels.group }} is {{ $value }} records behind in {{ $labels.topic }}, and is losing ground.'
      - alert: KlammLongTransaction
        expr: klamm_oldest_transaction_seconds > 600
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: 'A transaction has held read_committed consumers back for {{ $value | humanizeDuration }}. Run klamm doctor.'
      - alert: KlammSlowProduce
        expr: histogram_quantile(0.99, sum by (job, node, le) (rate(klamm_request_duration_seconds_bucket{api="Produce"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'One Produce in 100 on node {{ $labels.node }} takes {{ $value | humanizeDuration }} or more.'
      - alert: KlammFewFileDescriptors
        expr: process_open_fds{job=~"klamm.*"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its file descriptors.'
      - alert: KlammMetricsMissing
        expr: klamm_scrape_incomplete == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Node {{ $labels.node }} leaves out some of its {{ $labels.part }} metrics, so other alerts may stay silent.'
