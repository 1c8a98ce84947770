---
- name: Fail for what failed in the last pass
  ansible.builtin.fail:
    msg: "{{ reconcile_result.failures | join('\n') }}"
  when: reconcile_result.failures | length > 0

- name: End the loop
  ansible.builtin.meta: end_role
