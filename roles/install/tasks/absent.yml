---
- name: Warn of all that stays asleep or half done
  kubeloop.core.release_info:
    namespaces: "{{ __install_namespaces | default(omit, true) }}"
    admin_namespace: "{{ install_namespace }}"
    removes_crds: "{{ install_remove_crds }}"
    fail_on_error: false
  when: not install_release | bool

- name: Release the cluster
  ansible.builtin.include_tasks: release.yml
  when: install_release | bool

- name: Delete the CRDs, and every object of their kinds
  kubeloop.core.object_set:
    label: crds
    objects: []
    prune:
      - {api_version: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}
  when: install_remove_crds | bool
