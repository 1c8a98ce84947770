---
# Prometheus rules for the metrics of kubeloop.core. They suit a timer that fires at least every ten minutes.
groups:
  - name: kubeloop
    rules:
      # A loop that has never succeeded, or whose Pushgateway has restarted since, has only the time of its last pass.
      - alert: KubeloopLoopStopped
        expr: |
          time() - min by (cluster, scope) (
            kubeloop_last_success_timestamp_seconds or kubeloop_last_pass_timestamp_seconds{trigger="timer"}
          ) > 30 * 60
        labels:
          severity: critical
        annotations:
          summary: The loop on {{ $labels.cluster }} ({{ $labels.scope }}) has stopped.
          description: No pass has succeeded for {{ $value | humanizeDuration }}. Look at its timer and its last run.

      - alert: KubeloopPassFailing
        expr: min by (cluster, scope, controller) (kubeloop_last_pass_success) == 0
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.controller }} cannot run on {{ $labels.cluster }} ({{ $labels.scope }})."
          description: Its passes end before it has got through its subjects. The last run's output says why.

      - alert: KubeloopMetricsAbsent
        expr: absent(kubeloop_last_pass_timestamp_seconds)
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: No loop of kubeloop reports.
          description: Look at the timer, at reconcile_metrics, and at the scrape of the Pushgateway or node exporter.

      # A loop that has stopped cannot say so itself. One that runs has had 15 minutes to report a success.
      - alert: KubeloopScheduleOverdue
        expr: |
          max by (cluster, namespace, name) (kubeloop_schedule_overdue) == 1
          or time() - max by (cluster, namespace, name) (kubeloop_schedule_success_due_timestamp_seconds) > 15 * 60
        labels:
          severity: critical
        annotations:
          summary: The schedule {{ $labels.namespace }}/{{ $labels.name }} on {{ $labels.cluster }} is overdue.
          description: It has had no success within expectSuccessWithin. If the loop runs, its Ready condition says why.

      - alert: KubeloopScheduleRunFailed
        expr: max by (cluster, namespace, name) (kubeloop_schedule_failed_runs) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A run of {{ $labels.namespace }}/{{ $labels.name }} on {{ $labels.cluster }} has failed, or is stuck.
          description: The schedule's Ready condition names the child.

      # An overdue schedule has an alert of its own, and a policy only repeats what its namespaces say.
      - alert: KubeloopSubjectFailing
        expr: max by (cluster, kind, namespace, name) (kubeloop_subject_failed{reason!~"NoRecentSuccess|NamespaceFailed"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }} on {{ $labels.cluster }} keeps failing."
          description: Look the reason in kubeloop_subject_failed up on the manual's troubleshooting page.
