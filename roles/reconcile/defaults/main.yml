---
reconcile_controllers: [cron_anything, idle_namespace, parameter_sync, patch_apply, analytics_round]
reconcile_namespaces: ""
reconcile_name: ""
reconcile_src: ""
reconcile_prometheus: ""
reconcile_until: once
reconcile_timeout: 10m
reconcile_interval: 60s
reconcile_shard: ""
reconcile_fail_on_error: true
reconcile_options: {}
reconcile_module_options: {}
reconcile_metrics: {}
reconcile_heartbeat_url: ""
reconcile_webhook_url: ""
reconcile_webhook_namespace: ""
reconcile_cluster_name: ""
reconcile_trigger: timer
reconcile_sink_timeout: 3s
