---
# The variables here say what is watched. The settings of a pass are variables of the inventory.
- name: Reconcile when something has changed or is due
  hosts: localhost
  sources:
    - kubeloop.core.changes:
        # A rulebook cannot refuse a misspelt variable, and these two slips must not come to mean the whole cluster.
        namespaces: "{{ changes_namespaces | default(changes_namespace) | default(reconcile_namespaces) | default(none) }}"
        upstream: "{{ changes_upstream | default(none) }}"
        interval: "{{ changes_interval | default(none) }}"
        receipts: true
        receipt_namespace: "{{ changes_receipt_namespace | default(none) }}"
  rules:
    - name: Make a pass
      condition: event.kubeloop.ticket is defined
      action:
        run_playbook:
          name: kubeloop.core.reconcile_on_event
