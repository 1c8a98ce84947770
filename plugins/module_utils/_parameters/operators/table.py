"""The database operators: where each keeps parameters, how its pods are found, and what it keeps to itself."""

import fnmatch
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..._kube.objects import Kind, Object, dig
from ..._kube.selectors import Selector, from_label_selector
from ..._workloads.operators import CLOUDNATIVE_PG, CRUNCHY, HIBERNATION, PERCONA_SERVER, PERCONA_XTRADB, ZALANDO
from ..engines.mysql import MariaDB, MySQL
from ..engines.postgresql import PostgreSQL

FieldPath = tuple[str, ...]
_INSTANCE, _APP = "app.kubernetes.io/instance", "app.kubernetes.io/name"
_CLAIMED = ("resources", "requests", "storage")
_MYSQL_ADDRESSES = "port datadir socket server_id"


@dataclass(frozen=True, kw_only=True)
class DatabaseOperator:
    """One operator. A path leads from the top of its object, and through each item of a list on the way."""

    title: str
    kind: Kind
    engine: str
    path: FieldPath
    """To its parameters: a mapping for PostgreSQL, and otherwise an option file."""
    name_label: str
    labels: Mapping[str, str]
    container: str
    replicas: FieldPath
    storage: FieldPath
    halted_by: Mapping[FieldPath, object]
    """The values under which it has no servers, or takes up no change."""
    left_to_people_by: Mapping[FieldPath, tuple[str, ...]] = field(default_factory=dict)
    """The values under which it waits for somebody to restart a pod."""
    fixed: str
    """The names that it sets itself, as patterns between spaces."""
    not_fixed: tuple[str, ...] = ()
    replaces_pods_for: str = ""
    """The patterns of names for which it replaces every pod, although the server would not need that."""
    has_patroni: bool = False
    """Some values reach the server as command-line flags, which follow the field."""
    keeps_removed_values: bool = False
    """A value that leaves the field stays in force."""
    template_marks: tuple[str, ...] = ()
    """The field is a template, in which these begin code."""
    generated_from_field: FieldPath = ()
    """To a ConfigMap that the field overwrites. Once the field is gone, that stays as it was last written."""

    def selector(self, name: str) -> Selector:
        return from_label_selector({"matchLabels": {self.name_label: name, **self.labels}})

    def fixes(self, name: str) -> bool:
        return name not in self.not_fixed and _matches(name, self.fixed)

    def replaces_pods(self, name: str) -> bool:
        return _matches(name, self.replaces_pods_for)


def values_at(obj: Object, path: FieldPath) -> list[object]:
    """Return what is at a path, once for each item of a list on the way, and None where there is nothing."""
    found: list[object] = [obj]
    for key in path:
        values = [dig(each, key) for each in found]
        found = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return found


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns.split())


_POSTGRESQL_ADDRESSES = """
    cluster_name config_file data_directory external_pid_file hba_file hot_standby ident_file listen_addresses port
    primary_conninfo primary_slot_name recovery_target* synchronous_standby_names
"""
OPERATORS = (
    DatabaseOperator(
        title="CloudNativePG",
        kind=CLOUDNATIVE_PG,
        engine=PostgreSQL.name,
        path=("spec", "postgresql", "parameters"),
        name_label="cnpg.io/cluster",
        labels={"cnpg.io/podRole": "instance"},
        container="postgres",
        replicas=("spec", "instances"),
        storage=("spec", "storage", "size"),
        halted_by={
            ("metadata", "annotations", HIBERNATION): "on",
            ("metadata", "annotations", "cnpg.io/reconciliationLoop"): "disabled",
        },
        left_to_people_by={("spec", "primaryUpdateStrategy"): ("supervised",)},
        fixed=f"""{_POSTGRESQL_ADDRESSES}
            allow_alter_system allow_system_table_mods archive_cleanup_command archive_command archive_mode bonjour*
            data_sync_retry event_source jit_provider log_destination log_directory log_file_mode log_filename
            log_rotation_* log_truncate_on_rotation logging_collector pg_failover_slots.primary_dsn
            pg_failover_slots.standby_slot_names promote_trigger_file recovery_end_command recovery_min_apply_delay
            restart_after_crash restore_command shared_preload_libraries ssl ssl_*_file ssl_passphrase_command*
            ssl_prefer_server_ciphers stats_temp_directory synchronized_standby_slots syslog_* temp_tablespaces
            unix_socket_*
        """,
    ),
    DatabaseOperator(
        title="Zalando's operator",
        kind=ZALANDO,
        engine=PostgreSQL.name,
        path=("spec", "postgresql", "parameters"),
        name_label="cluster-name",
        labels={"application": "spilo"},
        container="postgres",
        replicas=("spec", "numberOfInstances"),
        storage=("spec", "volume", "size"),
        halted_by={("spec", "numberOfInstances"): 0},
        fixed=f"{_POSTGRESQL_ADDRESSES} wal_log_hints",
        replaces_pods_for="""
            archive_command bg_mon.history_buckets bg_mon.listen_address extwlist.custom_path extwlist.extensions
            log_destination log_directory log_file_mode log_filename log_rotation_age log_truncate_on_rotation
            logging_collector pg_stat_statements.track_utility shared_buffers shared_preload_libraries ssl ssl_ca_file
            ssl_cert_file ssl_crl_file ssl_key_file
        """,
        has_patroni=True,
        keeps_removed_values=True,
    ),
    DatabaseOperator(
        title="Crunchy's operator",
        kind=CRUNCHY,
        engine=PostgreSQL.name,
        path=("spec", "config", "parameters"),
        name_label="postgres-operator.crunchydata.com/cluster",
        labels={"postgres-operator.crunchydata.com/data": "postgres"},
        container="database",
        replicas=("spec", "instances", "replicas"),
        storage=("spec", "instances", "dataVolumeClaimSpec", *_CLAIMED),
        halted_by={("spec", "shutdown"): True, ("spec", "paused"): True},
        # It adds libraries of its own to the list, so that no server would ever report the list that was asked for.
        fixed=f"""{_POSTGRESQL_ADDRESSES}
            archive_command archive_mode log_file_mode logging_collector recovery_min_apply_delay restore_command
            shared_preload_libraries ssl ssl_* unix_socket_* wal_level wal_log_hints
        """,
        not_fixed=("ssl_ecdh_curve", "ssl_groups"),
        has_patroni=True,
    ),
    DatabaseOperator(
        title="Percona's operator for XtraDB Cluster",
        kind=PERCONA_XTRADB,
        engine=MySQL.name,
        path=("spec", "pxc", "configuration"),
        name_label=_INSTANCE,
        labels={_APP: "percona-xtradb-cluster", "app.kubernetes.io/component": "pxc"},
        container="pxc",
        replicas=("spec", "pxc", "size"),
        storage=("spec", "pxc", "volumeSpec", "persistentVolumeClaim", *_CLAIMED),
        halted_by={("spec", "pause"): True},
        left_to_people_by={("spec", "updateStrategy"): ("OnDelete",)},
        fixed=f"{_MYSQL_ADDRESSES} admin_address wsrep_cluster_* wsrep_node_* wsrep_sst_auth wsrep_sst_donor",
        replaces_pods_for="*",
    ),
    DatabaseOperator(
        title="Percona's operator for Percona Server",
        kind=PERCONA_SERVER,
        engine=MySQL.name,
        path=("spec", "mysql", "configuration"),
        name_label=_INSTANCE,
        labels={_APP: "mysql", "app.kubernetes.io/part-of": "percona-server"},
        container="mysql",
        replicas=("spec", "mysql", "size"),
        storage=("spec", "mysql", "volumeSpec", "persistentVolumeClaim", *_CLAIMED),
        halted_by={("spec", "pause"): True},
        left_to_people_by={("spec", "updateStrategy"): ("OnDelete",)},
        fixed=f"""{_MYSQL_ADDRESSES}
            admin_address enforce_gtid_consistency group_replication_group_seeds gtid_mode read_only report_host
            report_port ssl_ca ssl_cert ssl_key super_read_only
        """,
        template_marks=("{{", "{%", "{#"),
    ),
    DatabaseOperator(
        title="MariaDB's operator",
        kind=Kind("k8s.mariadb.com/v1alpha1", "MariaDB"),
        engine=MariaDB.name,
        path=("spec", "myCnf"),
        name_label=_INSTANCE,
        labels={_APP: "mariadb"},
        container="mariadb",
        replicas=("spec", "replicas"),
        storage=("spec", "storage", "size"),
        halted_by={("spec", "suspend"): True, ("spec", "replicas"): 0},
        left_to_people_by={("spec", "updateStrategy", "type"): ("OnDelete", "Never")},
        fixed=f"{_MYSQL_ADDRESSES} read_only wsrep_cluster_* wsrep_node_* wsrep_on wsrep_provider wsrep_sst_*",
        replaces_pods_for="*",
        generated_from_field=("spec", "myCnfConfigMapKeyRef"),
    ),
)


def operator_of(kind: Kind) -> DatabaseOperator | None:
    """Find the operator of a kind, in any version."""
    return next((each for each in OPERATORS if each.kind.qualified == kind.qualified), None)
