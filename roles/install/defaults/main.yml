---
install_runner: none
install_state: present
install_namespace: kubeloop-system
install_namespaces: ""
install_controllers: [cron_anything, idle_namespace, parameter_sync, patch_apply, analytics_round]
install_extra_rules: []
install_in_place: false
install_operators: []
install_crds: true
install_remove_crds: false
install_release: false
install_release_timeout: 300
install_release_restart_pods: false
install_image: ""
install_image_pull_secrets: []
install_resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
install_reconcile_vars: {}
install_schedule: "*/5 * * * *"
install_waker: false
install_waker_replicas: 2
install_waker_options: {}
install_waker_extra_rules: []
install_waker_resources:
  requests: {cpu: 50m, memory: 96Mi}
  limits: {memory: 256Mi}
install_awx_organization: Default
install_awx_project: kubeloop
install_awx_inventory: kubeloop
install_awx_credential: kubeloop
install_awx_execution_environment: kubeloop
install_awx_playbook_folder: ""
install_awx_prefix: kubeloop
install_awx_minutes: 5
