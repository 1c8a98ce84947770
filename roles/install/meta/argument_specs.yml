---
argument_specs:
  main:
    short_description: Install the CRDs, the rights and a runner
    description:
      - Needs the rights of a cluster administrator. Running it again with other settings removes what they
        no longer call for.
    author: kubeloop maintainers
    options:
      install_runner:
        description: What runs the loop. V(none) installs only the CRDs and a service account with its rights.
        type: str
        choices:
          - none
          - cronjob
          - operator
          - awx
        default: none
      install_state:
        description: V(absent) removes the runner and its rights. Without O(install_release) it wakes nothing,
          and warns of all that stays asleep or half done.
        type: str
        choices:
          - present
          - absent
        default: present
      install_namespace:
        description: Where the runner lives. Objects in this namespace may reach all others, so keep tenants
          out of it.
        type: str
        default: kubeloop-system
      install_namespaces:
        description: Grant rights in these namespaces only, and reconcile only them. A list, or comma-separated
          text.
        type: raw
        default: ''
      install_controllers:
        description: The controllers to grant rights for and to run.
        type: list
        elements: str
        choices: [cron_anything, idle_namespace, experiment_search, parameter_sync, patch_apply, analytics_round]
        default: [cron_anything, idle_namespace, parameter_sync, patch_apply, analytics_round]
      install_extra_rules:
        description: More RBAC rules, for kinds that you add to C(allowed_kinds).
        type: list
        elements: dict
        default: []
      install_in_place:
        description: Whether to grant C(patch) on C(pods) and C(pods/resize), which resizing pods in place needs.
        type: bool
        default: false
      install_operators:
        description: The operators on whose kinds to grant C(get), C(list) and C(patch).
        type: list
        elements: str
        choices: [cloudnative-pg, crunchy, keda, mariadb, percona, zalando]
        default: []
      install_crds:
        description: Whether to install the CRDs. A runner that reads only files needs none.
        type: bool
        default: true
      install_remove_crds:
        description: Whether V(absent) also deletes the CRDs, and with them every object of our kinds.
        type: bool
        default: false
      install_release:
        description: Whether V(absent) also wakes and settles everything, and then removes our records, markers and
          field ownership. Finished changes and the children of schedules stay. O(install_namespaces) limits it.
        type: bool
        default: false
      install_release_timeout:
        description: The seconds that each step of a release waits for pods to become ready.
        type: int
        default: 300
      install_release_restart_pods:
        description: Whether a release also takes the marks of C(restart_consumers) off pod templates, which replaces
          the pods.
        type: bool
        default: false
      install_image:
        description: The image built from C(deploy/operator/Containerfile). The runners V(cronjob) and V(operator)
          need it, and so does the waker.
        type: str
        default: ''
      install_image_pull_secrets:
        description: The names of Secrets to pull that image with.
        type: list
        elements: str
        default: []
      install_resources:
        description: Requests and limits of the runner's container.
        type: dict
        default:
          requests:
            cpu: 100m
            memory: 256Mi
          limits:
            memory: 1Gi
      install_reconcile_vars:
        description: Variables of the role C(reconcile) for the runner, such as C(reconcile_prometheus). In
          the cluster they are kept in a Secret; in AWX they are the template's extra variables.
        type: dict
        default: {}
      install_schedule:
        description: When the runner V(cronjob) starts.
        type: str
        default: '*/5 * * * *'
      install_waker:
        description: Whether to deploy the waker, and to grant the runner what the option C(wake_on_request) needs.
        type: bool
        default: false
      install_waker_replicas:
        description: How many pods the waker has.
        type: int
        default: 2
      install_waker_options:
        description: The waker's limits and lists. Each is a flag of its command, and limits are for one replica.
        type: dict
        default: {}
        options:
          hold:
            description: How long a request waits for its Service, if not 55s.
            type: str
          max_held:
            description: The most requests in hand, if not 1200. One namespace gets half.
            type: int
          max_body:
            description: The largest body of a held request, if not 16Mi.
            type: str
          max_bodies:
            description: The size of all bodies in hand, if not 512Mi. One namespace gets half.
            type: str
          max_wakes:
            description: The most wakes begun in a minute, if not 30.
            type: int
          proxy_hops:
            description: How many proxies of yours add to C(X-Forwarded-For), if not 1.
            type: int
          ignore_addresses:
            description: Addresses and networks whose requests wake nothing.
            type: list
            elements: str
          ignore_agents:
            description: More user agents that wake nothing, each by a part of its name.
            type: list
            elements: str
          shared_hosts:
            description: Hosts that several namespaces may use, each with its own paths.
            type: list
            elements: str
      install_waker_extra_rules:
        description: More RBAC rules for the waker, for the kinds in C(scale_kinds) and C(switch_kinds).
        type: list
        elements: dict
        default: []
      install_waker_resources:
        description: Requests and limits of the waker's container.
        type: dict
        default:
          requests:
            cpu: 50m
            memory: 96Mi
          limits:
            memory: 256Mi
      install_awx_organization:
        description: The AWX organization.
        type: str
        default: Default
      install_awx_project:
        description: An AWX project that holds the playbooks of C(deploy/awx).
        type: str
        default: kubeloop
      install_awx_inventory:
        description: An AWX inventory, which may be empty.
        type: str
        default: kubeloop
      install_awx_credential:
        description: An AWX credential of the type OpenShift or Kubernetes API Bearer Token.
        type: str
        default: kubeloop
      install_awx_execution_environment:
        description: An AWX execution environment that holds this collection.
        type: str
        default: kubeloop
      install_awx_playbook_folder:
        description: The folder of those playbooks in the project, if not its top.
        type: str
        default: ''
      install_awx_prefix:
        description: What the names of the job templates begin with. Give each cluster its own.
        type: str
        default: kubeloop
      install_awx_minutes:
        description: Minutes between scheduled runs. AWX keeps to the clock only with an interval that divides
          a day.
        type: int
        choices:
          - 1
          - 2
          - 3
          - 5
          - 10
          - 15
          - 20
          - 30
          - 60
        default: 5
