---
# What a rulebook runs for an event of kubeloop.core.changes, by run_playbook or as a job template.
- name: Reconcile on an event
  hosts: localhost
  connection: local
  gather_facts: false
  module_defaults:
    group/kubeloop.core.k8s: "{{ kubeloop_connection | default({}) }}"
  vars:
    __event: >-
      {{ ansible_eda.event.kubeloop if ansible_eda.event.kubeloop is defined
         else undef(hint='This playbook needs an event of kubeloop.core.changes. By hand, run kubeloop.core.reconcile.') }}
  tasks:
    - name: Keep to the namespaces that are watched, unless others are named
      ansible.builtin.set_fact:
        reconcile_namespaces: "{{ __event.namespaces }}"
      when:
        - __event.namespaces is truthy
        - reconcile_namespaces | default('') in ['', none]
        - reconcile_src | default('') is falsy

    - name: Make a pass, and report back however it ends
      block:
        - name: Make a pass, for the cause {{ __event.cause }}
          ansible.builtin.include_role:
            name: kubeloop.core.reconcile
      always:
        - name: Tell the source when to come back
          kubeloop.core.pass_receipt:
            ticket: "{{ __event.ticket }}"
            receipt_namespace: "{{ __event.receipt_namespace }}"
            pass_failed: "{{ not reconcile_result.finished | default(false) or reconcile_result.failures is truthy }}"
            requeue_after: "{{ reconcile_result.requeue_after | default(omit, true) }}"
          module_defaults:
            kubeloop.core.pass_receipt: "{{ reconcile_options | default({}) | kubeloop.core.connection_options }}"
          changed_when: false
