---
status_namespaces: ""
status_report_dir: status-report
status_late_after: 15m
status_exclude_groups: []
status_admin_namespace: kubeloop-system
status_fail_unless_well: false
