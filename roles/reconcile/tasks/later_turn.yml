---
# One pause serves every cluster of the play, so it lasts as long as the most urgent of them allows.
- name: Sleep until a pass is useful
  ansible.builtin.pause:
    seconds: "{{ __reconcile_sleep }}"
  vars:
    __reconcile_sleep: >-
      {{ ansible_play_batch | map('extract', hostvars) | selectattr('reconcile_result.sleep', 'defined')
         | map(attribute='reconcile_result') | rejectattr('finished') | map(attribute='sleep') | min }}
  when: __reconcile_sleep | int > 0

- name: Make a pass
  ansible.builtin.import_tasks: turn.yml

- name: Finish
  ansible.builtin.include_tasks: finish.yml
  when: reconcile_result.finished
