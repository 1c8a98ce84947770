---
# With more clusters than forks, each gives its worker back after a pass, so that none is starved.
# Ansible has no while loop, and an include for each pass would nest too deep in a long run. Each level makes as many
# passes as all before it, so a million need twenty levels. The last pass ends the role.
- name: Sleep and make a pass, several times
  ansible.builtin.include_tasks: later_turn.yml
  loop: "{{ range(reconcile_result.passes) | list }}"
  loop_control:
    loop_var: __reconcile_repeat

- name: Go on
  ansible.builtin.include_tasks: more_turns.yml
