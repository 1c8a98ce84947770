---
minor_changes:
  - >-
    reconcile - each pass can write metrics to a text file or a Pushgateway (``reconcile_metrics``), call
    ``reconcile_heartbeat_url``, and tell ``reconcile_webhook_url`` once of each failure, rollback and recovery.
  - Alert rules for Prometheus and a Grafana dashboard ship in ``deploy/monitoring``.
  - "All modules take ``report: census``, which adds a short entry for every subject."
  - cron_anything - with ``expect_success_within``, an entry has ``success_due_time``, and ``overdue`` once that has passed.
