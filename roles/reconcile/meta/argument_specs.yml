---
argument_specs:
  main:
    short_description: Run the controllers as one reconcile loop
    description:
      - A pass runs each controller once, in the order of the choices of O(reconcile_controllers) and without waiting.
        All of them run; the role then fails if any did in the last pass.
      - Lists may be given as comma-separated text, and blank text counts as not given, as AWX surveys need.
    author: kubeloop maintainers
    options:
      reconcile_controllers:
        description: The controllers to run. Experiments are searched only if this names V(experiment_search).
        type: list
        elements: str
        choices: [cron_anything, idle_namespace, experiment_search, parameter_sync, patch_apply, analytics_round]
        default: [cron_anything, idle_namespace, parameter_sync, patch_apply, analytics_round]
      reconcile_namespaces:
        description: Reconcile the objects in these namespaces only, and never list across the cluster.
        type: raw
        default: ""
      reconcile_name:
        description: Reconcile only the objects of this name.
        type: str
        default: ""
      reconcile_src:
        description: A file or folder of manifests to reconcile instead of objects in the cluster. It needs no CRDs.
        type: str
        default: ""
      reconcile_prometheus:
        description: The URL of Prometheus, or a mapping like the modules' option C(prometheus).
        type: raw
        default: ""
      reconcile_until:
        description:
          - V(once) is one pass. V(settled) goes on until a pass writes nothing and no work is under way. A duration
            such as V(30m) goes on for that long.
          - Check mode always makes one pass.
        type: str
        default: once
      reconcile_timeout:
        description: How long V(settled) may take before the role fails.
        type: str
        default: 10m
      reconcile_interval:
        description: The longest sleep between two passes. The controllers may ask for a shorter one.
        type: str
        default: 60s
      reconcile_shard:
        description: This runner's share of the subjects, such as V(2/3).
        type: str
        default: ""
      reconcile_fail_on_error:
        description: Whether a failed subject fails the role. A cluster that cannot be reached always does.
        type: bool
        default: true
      reconcile_options:
        description: More options for every module, such as C(allowed_kinds) or C(concurrency).
        type: dict
        default: {}
      reconcile_module_options:
        description: More options for single modules, by module name.
        type: dict
        default: {}
      reconcile_metrics:
        description:
          - Where each pass writes its metrics. The key C(textfile) is the path of a file on the control node, and
            C(pushgateway) the URL of a Pushgateway.
        type: raw
        default: {}
      reconcile_heartbeat_url:
        description: A URL to call after each pass in which every controller got through its subjects.
        type: raw
        default: ""
      reconcile_webhook_url:
        description: A URL that is told once of each failure, rollback and recovery, in JSON that Slack takes too.
        type: raw
        default: ""
      reconcile_webhook_namespace:
        description: Where to keep what the webhook has been told, if not in the admin namespace or the run's first.
        type: str
        default: ""
      reconcile_cluster_name:
        description: The cluster's name in metrics and messages, if not the inventory's or one made from its address.
        type: str
        default: ""
      reconcile_trigger:
        description: What has started this run. Only V(timer) calls the heartbeat, and shows that the loop is alive.
        type: str
        choices: [timer, event]
        default: timer
      reconcile_sink_timeout:
        description: How long the metrics, the heartbeat and the webhook may take together, after each pass.
        type: str
        default: 3s
