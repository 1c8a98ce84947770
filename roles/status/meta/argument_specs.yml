---
argument_specs:
  main:
    short_description: Say whether all is well, and what happens next
    description:
      - Only reads. Prints a table, and writes a page and JSON. What cannot be read is reported as unknown.
      - Blank text counts as not given, as AWX surveys need.
    author: kubeloop maintainers
    options:
      status_namespaces:
        description: A list or comma-separated text. Without it, the whole cluster is read.
        type: raw
        default: ""
      status_report_dir:
        description:
          - The folder on the controller for C(status.html) and C(status.json). Each host of an inventory gets its own
            inside it.
        type: str
        default: status-report
      status_late_after:
        description: How long work may be due before it counts as overdue. Make it longer than the gap between passes.
        type: raw
        default: 15m
      status_exclude_groups:
        description: API groups whose objects are not looked at. Name V(kubeloop.io) if you use no CRDs.
        type: list
        elements: str
        default: []
      status_admin_namespace:
        description: The C(install_namespace) of the installation.
        type: str
        default: kubeloop-system
      status_fail_unless_well:
        description: Whether the play fails, after the report, if there is trouble or something is unknown.
        type: bool
        default: false
