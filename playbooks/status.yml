---
# Each host of the inventory is a cluster, reached as its kubeloop_connection says. Without an inventory there is one.
- name: Status
  hosts: >-
    {{ ('all' if groups.all else 'localhost') if kubeloop_hosts is undefined
       else kubeloop_hosts if query('ansible.builtin.inventory_hostnames', kubeloop_hosts)
       else undef(hint='kubeloop_hosts matches no host of the inventory. Check the name.') }}
  connection: local
  gather_facts: false
  module_defaults:
    group/kubeloop.core.k8s: "{{ kubeloop_connection | default({}) }}"
  roles:
    - kubeloop.core.status
