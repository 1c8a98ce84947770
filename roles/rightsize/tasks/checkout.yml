---
# The clusters of an inventory may share a checkout, so they take turns.
- name: Write the advice into the checkout
  kubeloop.core.rightsize_checkout:
    path: "{{ rightsize_checkout | expanduser | realpath }}"
    advice: "{{ rightsize_advice }}"
    sources: >-
      {{ ['path'] | product(__rightsize_sources | select('string') | map('trim') | select)
         | map('list') | batch(1) | map('items2dict', key_name=0, value_name=1) | list
         + __rightsize_sources | reject('string') | list }}
    ignore: ["{{ __rightsize_folder }}"]
  vars:
    # Each is a path or a mapping.
    __rightsize_sources: >-
      {{ rightsize_checkout_sources.split(',') if rightsize_checkout_sources is string
         else [rightsize_checkout_sources or []] | flatten }}
  throttle: 1
  register: rightsize_edits

- name: Show the sizes and their sources
  ansible.builtin.debug:
    msg: "{{ rightsize_edits.summary.splitlines() | select | list }}"

# As with the report, the run's own output does not count as changed.
- name: Write the description for the pull request
  ansible.builtin.copy:
    content: "{{ rightsize_edits.summary }}"
    dest: "{{ __rightsize_folder }}/pull-request.md"
    mode: u=rw,go=r
  delegate_to: localhost
  become: false
  diff: false
  vars:
    ansible_pipelining: true
  changed_when: false
  when: not ansible_check_mode
