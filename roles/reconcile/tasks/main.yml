---
- name: Make the passes
  ansible.builtin.import_tasks: turn.yml

- name: Fail, or go on
  ansible.builtin.include_tasks: "{{ 'finish.yml' if reconcile_result.finished else 'more_turns.yml' }}"
  when: reconcile_result.failures | length > 0 or not reconcile_result.finished
