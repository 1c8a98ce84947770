---
# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: one shard stops after ten minutes, and events do not make up for it
    interval: 1m
    input_series:
      - series: kubeloop_last_success_timestamp_seconds{cluster="eu", scope="shard=1/2", controller="cron_anything", trigger="timer"}
        values: 0+60x10 600x60
      - series: kubeloop_last_success_timestamp_seconds{cluster="eu", scope="shard=1/2", controller="patch_apply", trigger="timer"}
        values: 0+60x10 600x60
      - series: kubeloop_last_success_timestamp_seconds{cluster="eu", scope="shard=2/2", controller="cron_anything", trigger="timer"}
        values: 0+60x70
      - series: kubeloop_last_pass_timestamp_seconds{cluster="eu", scope="shard=1/2", controller="cron_anything", trigger="event"}
        values: 0+60x70
      - series: kubeloop_last_pass_timestamp_seconds{cluster="eu", scope="name=nightly", controller="cron_anything", trigger="event"}
        values: 0x70
    alert_rule_test:
      - {eval_time: 40m, alertname: KubeloopLoopStopped}
      - {eval_time: 60m, alertname: KubeloopMetricsAbsent}
      - eval_time: 41m
        alertname: KubeloopLoopStopped
        exp_alerts:
          - exp_labels: {severity: critical, cluster: eu, scope: shard=1/2}
            exp_annotations:
              summary: The loop on eu (shard=1/2) has stopped.
              description: No pass has succeeded for 31m 0s. Look at its timer and its last run.

  - name: passes go on and fail, and a single failure elsewhere is no alert
    interval: 1m
    input_series:
      - series: kubeloop_last_success_timestamp_seconds{cluster="eu", scope="all", controller="cron_anything", trigger="timer"}
        values: 0x40
      - series: kubeloop_last_pass_timestamp_seconds{cluster="eu", scope="all", controller="cron_anything", trigger="timer"}
        values: 0+60x40
      - series: kubeloop_last_pass_success{cluster="eu", scope="all", controller="cron_anything", trigger="timer"}
        values: 1 0x40
      - series: kubeloop_last_pass_success{cluster="us", scope="all", controller="cron_anything", trigger="timer"}
        values: 1x10 0x5 1x25
    alert_rule_test:
      - {eval_time: 15m, alertname: KubeloopPassFailing}
      - eval_time: 16m
        alertname: KubeloopPassFailing
        exp_alerts:
          - exp_labels: {severity: critical, cluster: eu, scope: all, controller: cron_anything}
            exp_annotations:
              summary: cron_anything cannot run on eu (all).
              description: Its passes end before it has got through its subjects. The last run's output says why.
      - eval_time: 31m
        alertname: KubeloopLoopStopped
        exp_alerts: &stopped
          - exp_labels: {severity: critical, cluster: eu, scope: all}
            exp_annotations:
              summary: The loop on eu (all) has stopped.
              description: No pass has succeeded for 31m 0s. Look at its timer and its last run.

  - name: a loop stops before it has ever succeeded
    interval: 1m
    input_series:
      - series: kubeloop_last_pass_timestamp_seconds{cluster="eu", scope="all", controller="cron_anything", trigger="timer"}
        values: 0x40
    alert_rule_test:
      - {eval_time: 31m, alertname: KubeloopLoopStopped, exp_alerts: *stopped}

  - name: the Pushgateway restarts empty, and no pass fills it again
    interval: 1m
    input_series:
      - series: kubeloop_last_pass_timestamp_seconds{cluster="eu", scope="all", controller="cron_anything", trigger="timer"}
        values: 0+60x9 stale
    alert_rule_test:
      - {eval_time: 39m, alertname: KubeloopMetricsAbsent}
      - eval_time: 40m
        alertname: KubeloopMetricsAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No loop of kubeloop reports.
              description: Look at the timer, at reconcile_metrics, and at the scrape of the Pushgateway or node exporter.

  - name: a backup fails, is overdue and recovers, as two loops see it
    interval: 1m
    input_series:
      - series: kubeloop_schedule_failed_runs{cluster="eu", scope="all", namespace="shop", name="nightly"}
        values: 1x40 0x10
      - series: kubeloop_schedule_overdue{cluster="eu", scope="all", namespace="shop", name="nightly"}
        values: 0x19 1x20 0x10
      - series: kubeloop_schedule_overdue{cluster="eu", scope="namespaces=shop", namespace="shop", name="nightly"}
        values: 0x19 1x20 0x10
      - series: kubeloop_subject_failed{cluster="eu", kind="CronAnything", namespace="shop", name="nightly", reason="NoRecentSuccess"}
        values: _x20 1x20 stale
    alert_rule_test:
      - {eval_time: 19m, alertname: KubeloopScheduleOverdue}
      - eval_time: 19m
        alertname: KubeloopScheduleRunFailed
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, namespace: shop, name: nightly}
            exp_annotations:
              summary: A run of shop/nightly on eu has failed, or is stuck.
              description: The schedule's Ready condition names the child.
      - eval_time: 20m
        alertname: KubeloopScheduleOverdue
        exp_alerts: &overdue
          - exp_labels: {severity: critical, cluster: eu, namespace: shop, name: nightly}
            exp_annotations:
              summary: The schedule shop/nightly on eu is overdue.
              description: It has had no success within expectSuccessWithin. If the loop runs, its Ready condition says why.
      - {eval_time: 39m, alertname: KubeloopSubjectFailing}
      - {eval_time: 45m, alertname: KubeloopScheduleOverdue}
      - {eval_time: 45m, alertname: KubeloopScheduleRunFailed}

  - name: the loop stops while all is well, and then a backup is due; another loop reports its success late
    interval: 1m
    input_series:
      - series: kubeloop_schedule_overdue{cluster="eu", scope="all", namespace="shop", name="nightly"}
        values: 0x60
      - series: kubeloop_schedule_success_due_timestamp_seconds{cluster="eu", scope="all", namespace="shop", name="nightly"}
        values: 1200x60
      - series: kubeloop_schedule_success_due_timestamp_seconds{cluster="us", scope="all", namespace="shop", name="nightly"}
        values: 1200x30 90000x30
    alert_rule_test:
      - {eval_time: 30m, alertname: KubeloopScheduleOverdue}
      - {eval_time: 35m, alertname: KubeloopScheduleOverdue}
      - {eval_time: 36m, alertname: KubeloopScheduleOverdue, exp_alerts: *overdue}

  - name: a subject fails for one reason, and then for another
    interval: 1m
    input_series:
      - series: kubeloop_subject_failed{cluster="eu", kind="Trial", namespace="shop", name="hotfix", reason="Forbidden"}
        values: 1x9 stale
      - series: kubeloop_subject_failed{cluster="eu", kind="Trial", namespace="shop", name="hotfix", reason="InvalidSpec"}
        values: _x10 1x10
    alert_rule_test:
      - {eval_time: 14m, alertname: KubeloopSubjectFailing}
      - eval_time: 15m
        alertname: KubeloopSubjectFailing
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu, kind: Trial, namespace: shop, name: hotfix}
            exp_annotations:
              summary: Trial shop/hotfix on eu keeps failing.
              description: Look the reason in kubeloop_subject_failed up on the manual's troubleshooting page.
