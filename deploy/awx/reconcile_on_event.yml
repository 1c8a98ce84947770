---
# AWX offers only the playbooks in a project, so this one stands in for the collection's.
- name: Reconcile
  ansible.builtin.import_playbook: kubeloop.core.reconcile_on_event
