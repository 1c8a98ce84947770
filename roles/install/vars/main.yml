---
__install_controllers: >-
  {{ install_controllers.split(',') | map('trim') | list if install_controllers is string else install_controllers }}
__install_namespaces: >-
  {{ install_namespaces.split(',') | map('trim') | select | list if install_namespaces is string else install_namespaces }}
__install_operators: >-
  {{ install_operators.split(',') | map('trim') | select | list if install_operators is string else install_operators }}

# Cluster-wide names carry the namespace, so that two installations can stand side by side.
__install_name: kubeloop:{{ install_namespace }}

# Deleting a namespace takes the RoleBinding in it. An operator that has no other could not take its finalizer off an
# IdlePolicy there, and the namespace would never go. Such an operator gets watches without one.
__install_finalizes: "{{ install_runner == 'operator' and __install_namespaces | length == 0 }}"
__install_own_watches: >-
  {{ lookup('ansible.builtin.file', 'watches-without-finalizer.yml')
     if install_runner == 'operator' and not __install_finalizes else '' }}

# The gap between passes, where it is plain, lets cron_anything warn of deadlines that are too short for it.
__install_minutes:
  awx: "{{ install_awx_minutes }}"
  cronjob: '{{ install_schedule | regex_findall("^[*]/([0-9]+)(?: [*]){4}$") | join }}'

__install_runner_vars: >-
  {{ {'reconcile_controllers': __install_controllers, 'reconcile_options': {'admin_namespace': install_namespace}}
     | combine({'reconcile_namespaces': __install_namespaces} if __install_namespaces else {})
     | combine({'reconcile_until': 'settled'} if install_runner in ['cronjob', 'awx'] else {})
     | combine({'reconcile_module_options': {'cron_anything': {'pass_interval': __install_minutes[install_runner] ~ 'm'}}}
               if __install_minutes[install_runner] | default('') is truthy else {})
     | combine({'reconcile_webhook_namespace': __install_namespaces | sort | first} if __install_lacks_a_home else {})
     | combine(install_reconcile_vars, recursive=true) }}

# Runs for single objects must share the webhook's record, and this runner has no rights in its own namespace.
__install_lacks_a_home: >-
  {{ 'reconcile_webhook_url' in install_reconcile_vars and __install_namespaces | length > 0
     and install_namespace not in __install_namespaces }}

__install_objects: >-
  {{ query('ansible.builtin.template', 'access.yml.j2',
           *((['runner.yml.j2'] if install_runner in ['cronjob', 'operator'] else [])
             + (['waker-access.yml.j2', 'waker.yml.j2'] if install_waker | bool else [])))
     | map('from_yaml') | flatten(1) }}

__install_crd_files: "{{ query('ansible.builtin.fileglob', role_path ~ '/files/crds/*.yml') | sort }}"

__install_allowed_kinds: "{{ __install_runner_vars.reconcile_options.allowed_kinds | default([]) }}"

# What the first step has not ended is reported by a later one, which check mode leaves out.
__install_settled: >-
  {{ __install_taken_back.reconciled | default([])
       | rejectattr('outcome', 'in', [] if ansible_check_mode else ['waiting', 'skipped', 'failed']) | list
     + ([__install_woken, __install_followed] + __install_synced.results | default([]))
       | map(attribute='reconciled', default=[]) | flatten(1) }}

# In check mode nothing has been woken or settled, so the sweep still waits for what a real run would have done.
__install_unreleased: >-
  {{ __install_swept.reconciled
     | selectattr('outcome', 'in', ['failed'] if ansible_check_mode else ['failed', 'waiting']) | list }}

# A survey's default outranks the template's variable, so both come from one place.
__install_awx_answers:
  reconcile_namespaces: "{{ [__install_runner_vars.reconcile_namespaces | default('')] | flatten | join(',') }}"
  reconcile_controllers: >-
    {{ ([__install_runner_vars.reconcile_controllers] | flatten | join(',')).split(',') | map('trim') | list }}
  reconcile_until: "{{ __install_runner_vars.reconcile_until | string }}"

__install_awx_templates:
  - name: reconcile
    extra_vars: "{{ __install_runner_vars }}"
    questions:
      - variable: reconcile_namespaces
        question_name: Namespaces
        question_description: >-
          Comma-separated.{{ '' if __install_awx_answers.reconcile_namespaces else ' Blank is the whole cluster.' }}
        type: text
        required: "{{ __install_awx_answers.reconcile_namespaces | length > 0 }}"
        default: "{{ __install_awx_answers.reconcile_namespaces }}"
      - variable: reconcile_controllers
        question_name: Controllers
        type: multiselect
        required: true
        choices: "{{ (__install_controllers + __install_awx_answers.reconcile_controllers) | unique }}"
        default: "{{ __install_awx_answers.reconcile_controllers | join('\n') }}"
      - variable: reconcile_until
        question_name: Run until
        question_description: once, settled, or a duration such as 30m.
        type: text
        required: true
        default: "{{ __install_awx_answers.reconcile_until }}"
  - name: rightsize
    extra_vars: >-
      {{ {'rightsize_prometheus': install_reconcile_vars.reconcile_prometheus}
         if 'reconcile_prometheus' in install_reconcile_vars else {} }}
    questions:
      - variable: rightsize_namespaces
        question_name: Namespaces
        question_description: Comma-separated.
        type: text
        required: true
      - variable: rightsize_apply
        question_name: Apply the advice
        type: multiplechoice
        required: true
        choices: ["false", "true"]
        default: "false"
      - variable: rightsize_soak
        question_name: Watch each wave for
        question_description: A duration. Five minutes if it is left blank.
        type: text
        required: false
      - variable: rightsize_state
        question_name: State
        question_description: reverted gives the workloads their old sizes back.
        type: multiplechoice
        required: false
        choices: [present, reverted]
        default: present
