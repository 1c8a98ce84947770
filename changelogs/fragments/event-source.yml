---
minor_changes:
  - >-
    The Event-Driven Ansible source ``kubeloop.core.changes`` and the rulebook ``kubeloop.core.reconcile`` make a pass as soon
    as something has changed or is due, through the playbook ``reconcile_on_event`` and the module ``pass_receipt``.
