"""The operators whose objects can sleep, by the names that the option ``operators`` takes, and those that must not."""

from .._kube.conditions import is_true
from .._kube.objects import Kind, Object, dig, name_of
from .switches import ANNOTATIONS, Switch, SwitchedKind
from .workload_kind import is_observed, whole_number

CLOUDNATIVE_PG = Kind("postgresql.cnpg.io/v1", "Cluster")
# Version 5 of the operator serves only v1beta1, and version 6 serves that too.
CRUNCHY = Kind("postgres-operator.crunchydata.com/v1beta1", "PostgresCluster")
PERCONA_SERVER = Kind("ps.percona.com/v1", "PerconaServerMySQL")
PERCONA_XTRADB = Kind("pxc.percona.com/v1", "PerconaXtraDBCluster")
ZALANDO = Kind("acid.zalan.do/v1", "postgresql")
HIBERNATION = "cnpg.io/hibernation"


class CloudNativePgCluster(SwitchedKind):
    pod_groups = ((),)
    count_key = "instances"

    def is_ready(self, workload: Object) -> bool:
        # Its phase and its condition Ready can stay as they were all through a hibernation.
        ready = whole_number(dig(workload, "status", "readyInstances")) or 0
        return ready >= (self.pods_while_on(workload) or 1) and not is_true(workload.get("status"), HIBERNATION)


class PerconaCluster(SwitchedKind):
    pod_groups = (
        *((name,) for name in ("pxc", "haproxy", "proxysql", "mysql", "orchestrator", "replsets")),
        *(("proxy", name) for name in ("haproxy", "router")),
    )

    def is_ready(self, workload: Object) -> bool:
        is_current = dig(workload, "status", "observedGeneration") is None or is_observed(workload)
        return is_current and dig(workload, "status", "state") == "ready"

    def why_it_must_stay_up(self, workload: Object) -> str | None:
        for _pods, group in self.groups_of(workload):
            volume = group.get("volumeSpec")
            if dig(volume, "emptyDir") is not None and not dig(volume, "persistentVolumeClaim"):
                return "Its data is in an emptyDir, which a pause would delete. Give it a persistentVolumeClaim."
        return None


class PerconaPostgresCluster(PerconaCluster):
    pod_groups = (("instances",),)
    count_key = "replicas"


class CrunchyCluster(SwitchedKind):
    pod_groups = (("instances",),)
    count_key = "replicas"

    def is_ready(self, workload: Object) -> bool:
        sets = dig(workload, "status", "instances", default=[])
        ready = sum(whole_number(dig(each, "readyReplicas")) or 0 for each in sets)
        return is_observed(workload) and ready >= (self.pods_while_on(workload) or 1)


class ZalandoCluster(SwitchedKind):
    """Its status says Running with no instances too, so only its StatefulSet can show that it is ready."""

    pod_groups = ((),)
    count_key = "numberOfInstances"

    def is_ready(self, workload: Object) -> bool:
        return False

    def stateful_set(self, workload: Object) -> str:
        return name_of(workload)


class ScaledJob(SwitchedKind):
    holds_data = False


_PAUSE = Switch(("spec", "pause"), True)
OPERATORS: dict[str, tuple[SwitchedKind, ...]] = {
    "cloudnative-pg": (CloudNativePgCluster(CLOUDNATIVE_PG, Switch((*ANNOTATIONS, HIBERNATION), "on")),),
    "percona": (
        PerconaCluster(PERCONA_XTRADB, _PAUSE),
        PerconaCluster(PERCONA_SERVER, _PAUSE),
        PerconaCluster(Kind("psmdb.percona.com/v1", "PerconaServerMongoDB"), _PAUSE),
        PerconaPostgresCluster(Kind("pgv2.percona.com/v2", "PerconaPGCluster"), _PAUSE),
    ),
    "crunchy": (CrunchyCluster(CRUNCHY, Switch(("spec", "shutdown"), True)),),
    "zalando": (ZalandoCluster(ZALANDO, Switch(("spec", "numberOfInstances"), 0)),),
    "keda": (
        ScaledJob(Kind("keda.sh/v1alpha1", "ScaledJob"), Switch((*ANNOTATIONS, "autoscaling.keda.sh/paused"), "true")),
    ),
}
OPERATOR_KINDS = {row.kind: row for rows in OPERATORS.values() for row in rows}

_ECK = "ECK moves the data off each Elasticsearch node that it removes, and deletes its volume."
_STRIMZI = "Strimzi takes a broker that is scaled away out of the cluster, and its partitions would go with it."
REFUSED_OPERATORS = {
    "eck": _ECK,
    "strimzi": _STRIMZI,
    "mariadb": "The MariaDB operator's spec.suspend stops the operator's work, and leaves the pods running.",
}
_NEVER_SLEEP = {
    "Elasticsearch.elasticsearch.k8s.elastic.co": _ECK,
    "Kafka.kafka.strimzi.io": _STRIMZI,
    "KafkaNodePool.kafka.strimzi.io": _STRIMZI,
}


def why_never_asleep(kind: Kind) -> str | None:
    return _NEVER_SLEEP.get(kind.qualified)


def operator_of(kind: Kind) -> str | None:
    """Name the operator that has this kind, in whichever version."""
    return next(
        (name for name, rows in OPERATORS.items() for row in rows if row.kind.qualified == kind.qualified), None
    )
