---
# What the Ansible operator runs for one object. The operator turns the object's spec into variables; none is used
# here. The modules are given a name and a namespace, and read the object themselves.
- name: Reconcile one object
  hosts: localhost
  gather_facts: false
  vars:
    __operator_settings: "{{ lookup('ansible.builtin.env', 'KUBELOOP_VARS') }}"
    # When the next pass over all namespaces is due. If the file is lost, that pass is only made early.
    __operator_due_file: "{{ lookup('ansible.builtin.config', 'DEFAULT_LOCAL_TMP') | dirname }}/kubeloop-pass-due"
  tasks:
    # They may hold a password, and an annotation on any object can make the operator log each task's result.
    - name: Read the runner's settings
      ansible.builtin.include_vars:
        file: "{{ __operator_settings }}"
      when: __operator_settings | length > 0
      no_log: true

    - name: Refuse misspelt and empty settings
      kubeloop.core.role_check:
        role: reconcile

    - name: Decide what this run is about
      ansible.builtin.set_fact:
        __operator_run: "{{ lookup('kubeloop.core.operator_run', pass_due=__operator_due | int) }}"
      vars:
        __operator_due: "{{ lookup('ansible.builtin.file', __operator_due_file) if __operator_due_file is file else 0 }}"

    - name: Leave alone what needs no run, or is not this runner's
      ansible.builtin.meta: end_play
      when: not __operator_run.has_work

    # A namespace that was deleted has taken the runner's rights with it, and would fail the pass for the others.
    - name: Look for the runner's namespaces
      kubeloop.core.object_set:
        label: none
        objects: []
        needs_namespaces: "{{ __operator_run.namespaces }}"
      when: __operator_run.namespaces | length > 1
      register: __operator_found
      failed_when: false

    # A failed run is retried at once and for ever, so a bad spec goes to the object's status instead.
    - name: Reconcile
      ansible.builtin.include_role:
        name: kubeloop.core.reconcile
      vars:
        __operator_left: "{{ __operator_run.namespaces | difference(__operator_found.missing_namespaces | default([])) }}"
        reconcile_controllers: ["{{ kubeloop_controller }}"]
        # The admin namespace alone would stand for the whole cluster.
        reconcile_namespaces: >-
          {{ __operator_left if __operator_left | difference([__operator_run.admin_namespace])
             else __operator_run.namespaces or '' }}
        reconcile_name: "{{ __operator_run.name }}"
        reconcile_until: once
        reconcile_trigger: "{{ 'timer' if __operator_run.keeps_time else 'event' }}"
        reconcile_fail_on_error: false

    - name: Decide when to come back
      ansible.builtin.set_fact:
        __operator_rest: "{{ lookup('kubeloop.core.operator_run', result=reconcile_result) }}"

    - name: Note when the next pass over all namespaces is due
      ansible.builtin.copy:
        content: "{{ now().timestamp() | int + __operator_rest.next_pass }}"
        dest: "{{ __operator_due_file }}"
        mode: u=rw,go=
      when: __operator_run.keeps_time
      changed_when: false

    # The operator knows this task only by its bare name.
    - name: Come back when a pass is next useful
      collections: [kubeloop.core]
      requeue_after:
        seconds: "{{ __operator_rest.requeue_after }}"
      when: __operator_rest.requeue_after is not none
