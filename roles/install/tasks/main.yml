---
- name: Refuse misspelt and empty settings
  kubeloop.core.role_check:
    role: install

- name: Refuse a runner without an image
  ansible.builtin.fail:
    msg: "install_image: the runner {{ install_runner }} needs one. Build it from deploy/operator/Containerfile."
  when: install_state == 'present' and install_runner in ['cronjob', 'operator'] and not install_image

- name: Refuse a waker without an image
  ansible.builtin.fail:
    msg: "install_image: the waker needs one. Build it from deploy/operator/Containerfile."
  when: install_state == 'present' and install_waker | bool and not install_image

- name: Refuse namespaces that do not exist
  kubeloop.core.object_set:
    label: none
    objects: []
    needs_namespaces: "{{ __install_namespaces | difference([install_namespace]) }}"
  when:
    - install_state == 'present' or install_release | bool
    - __install_namespaces | difference([install_namespace]) | length > 0

- name: Install the CRDs
  kubeloop.core.object_set:
    label: crds
    objects: "{{ query('ansible.builtin.file', *__install_crd_files) | map('from_yaml') | list }}"
  when: install_state == 'present' and install_crds | bool

# The namespace is never pruned: it may hold the administrator's own objects and records.
- name: Bring the service account, its rights and the runner in line
  kubeloop.core.object_set:
    label: "{{ install_namespace }}"
    objects: "{{ __install_objects if install_state == 'present' else [] }}"
    prune:
      - {api_version: apps/v1, kind: Deployment}
      - {api_version: batch/v1, kind: CronJob}
      - {api_version: v1, kind: Secret}
      - {api_version: rbac.authorization.k8s.io/v1, kind: RoleBinding}
      - {api_version: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding}
      - {api_version: rbac.authorization.k8s.io/v1, kind: ClusterRole}
      - {api_version: v1, kind: ServiceAccount}
  register: __install_applied

# They would lead to addresses that other pods soon get, and no runner has the right to remove them any more.
- name: Remove the EndpointSlices of a waker that is gone
  kubeloop.core.object_set:
    label: "{{ install_namespace }}"
    objects: []
    prune:
      - {api_version: discovery.k8s.io/v1, kind: EndpointSlice}
  when: install_state == 'absent' or (__install_applied is changed and not install_waker | bool)

# An IdlePolicy could never be deleted if the operator's finalizer outlived the operator.
- name: Take off the finalizers that nothing would serve
  kubeloop.core.object_set:
    label: "{{ install_namespace }}"
    objects: []
    drop_finalizers:
      - {api_version: kubeloop.io/v1alpha1, kind: IdlePolicy, finalizer: kubeloop.io/wake}
  when: install_state == 'absent' or (__install_applied is changed and not __install_finalizes)

- name: Bring the job templates in AWX in line
  ansible.builtin.include_tasks: awx.yml
  when: install_runner == 'awx'

- name: Say what is not proved
  ansible.builtin.debug:
    msg: >-
      The runner is declared, and has not been seen to run. Check it with:
      kubectl -n {{ install_namespace }} {{ 'rollout status deployment/kubeloop' if install_runner == 'operator' else 'get jobs' }}
  when: install_state == 'present' and install_runner in ['cronjob', 'operator'] and __install_applied is changed

- name: Say how to check the waker
  ansible.builtin.debug:
    msg: >-
      The waker is declared, and has not been seen to run. Check it with:
      kubectl -n {{ install_namespace }} rollout status deployment/kubeloop-waker
  when: install_state == 'present' and install_waker | bool and __install_applied is changed

- name: Finish removing
  ansible.builtin.include_tasks: absent.yml
  when: install_state == 'absent'
