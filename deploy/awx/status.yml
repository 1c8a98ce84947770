---
# AWX offers only the playbooks in a project, so this one stands in for the collection's.
- name: Status
  ansible.builtin.import_playbook: kubeloop.core.status
