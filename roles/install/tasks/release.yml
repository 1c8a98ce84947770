---
# The runner has lost its rights by now, so nothing is put back to sleep.
# A step that fails for some subjects stops no other. The sweep goes by what the cluster holds in the end.
- name: Find what is asleep or half done
  kubeloop.core.release_info: &scope
    namespaces: "{{ __install_namespaces | default(omit, true) }}"
    admin_namespace: "{{ install_namespace }}"
    removes_crds: "{{ install_remove_crds }}"
    warn: false
  register: __install_left

- name: Refuse to release more than was meant
  ansible.builtin.fail:
    msg: "Nothing was released. {{ __install_left.refusals | join(' ') }}"
  when: __install_left.refusals | length > 0

# Before the wake, which would start the pods of a bad change, and wait for them.
- name: Take back the rollouts that cannot be finished
  kubeloop.core.release_rollouts:
    <<: &within
      namespaces: "{{ __install_left.namespaces | default(omit, true) }}"
      admin_namespace: "{{ install_namespace }}"
      allowed_kinds: "{{ __install_allowed_kinds | default(omit, true) }}"
    rollouts: "{{ __install_left.rollouts }}"
    wait: false
  register: __install_taken_back
  failed_when: __install_taken_back.summary is undefined
  when: __install_left.rollouts | length > 0

- name: Wake all that sleeps
  kubeloop.core.idle_namespace:
    namespaces: "{{ __install_left.asleep }}"
    admin_namespace: "{{ install_namespace }}"
    state: awake
    wake_for: 0s
    ready_timeout: "{{ install_release_timeout }}s"
    wait_timeout: "{{ 2 * install_release_timeout | int + 30 }}"
  register: __install_woken
  failed_when: __install_woken.summary is undefined
  when: __install_left.asleep | length > 0

# The Trial of a search may have changed a ParameterSet.
- name: Find what is half done after that
  kubeloop.core.release_info: *scope
  register: __install_left_then
  when: __install_left.rollouts | length > 0 and not ansible_check_mode

- name: Follow the other rollouts to their end
  kubeloop.core.release_rollouts:
    <<: *within
    rollouts: "{{ __install_left_then.rollouts }}"
    wait_timeout: "{{ install_release_timeout }}"
  register: __install_followed
  failed_when: __install_followed.summary is undefined
  when: __install_left_then.rollouts | default([]) | length > 0

- name: Finish the parameter changes and restarts
  kubeloop.core.parameter_sync:
    from_cluster: "{{ item }}"
    admin_namespace: "{{ install_namespace }}"
    allowed_kinds: "{{ __install_allowed_kinds | default(omit, true) }}"
    wait_timeout: "{{ install_release_timeout }}"
    report: all
  loop: "{{ __install_left_then.parameter_sets | default(__install_left.parameter_sets) }}"
  loop_control:
    label: "{{ item.namespaces[0] }}/{{ item.name }}"
  register: __install_synced
  failed_when: __install_synced.summary is undefined

- name: Remove our records, markers and field ownership
  kubeloop.core.release_sweep:
    namespaces: "{{ __install_namespaces | default(omit, true) }}"
    admin_namespace: "{{ install_namespace }}"
    removes_crds: "{{ install_remove_crds }}"
    restart_pods: "{{ install_release_restart_pods }}"
    fail_on_error: false
    report: all
  register: __install_swept

- name: Say what became of each
  ansible.builtin.debug:
    msg: "{{ lookup('ansible.builtin.template', 'entries.txt.j2').splitlines() }}"
  vars:
    __install_entries: "{{ __install_settled + __install_swept.reconciled | reject('in', __install_unreleased) | list }}"
  when: __install_entries | length > 0

- name: Fail for what could not be released
  ansible.builtin.fail:
    msg: |-
      These keep their markers and undo data, and the CRDs stay. Put them right, and run again.
      {{ lookup('ansible.builtin.template', 'entries.txt.j2') }}
  vars:
    __install_entries: "{{ __install_unreleased }}"
  when: __install_entries | length > 0
