---
- name: Refuse misspelt and empty settings
  kubeloop.core.role_check:
    role: status

# A cluster that does not answer gets a report too, or yesterday's green page would stay.
- name: Read the cluster
  kubeloop.core.status_info:
    namespaces: "{{ status_namespaces or omit }}"
    exclude_groups: "{{ status_exclude_groups or omit }}"
    late_after: "{{ status_late_after or omit }}"
    admin_namespace: "{{ status_admin_namespace or omit }}"
  register: __status_info
  failed_when: false

- name: Show how things stand
  kubeloop.core.status_report:
    info: "{{ __status_info }}"
    cluster: "{{ __status_cluster }}"
    dest: "{{ __status_folder }}"
  register: __status_report

- name: Keep the result
  ansible.builtin.set_fact:
    status_result: "{{ __status_report.status }}"

# Without the subjects, which may be thousands.
- name: Hand the verdict to AWX workflows
  ansible.builtin.set_stats:
    data:
      kubeloop_status: "{{ {inventory_hostname: status_result | dict2items | rejectattr('key', 'eq', 'subjects') | items2dict} }}"

- name: Fail if the cluster did not answer, or all had to be well
  ansible.builtin.fail:
    msg: "{{ status_result.message if 'status' in __status_info else __status_info.msg }}"
  when: "'status' not in __status_info or (status_fail_unless_well | bool and status_result.verdict != 'well')"
