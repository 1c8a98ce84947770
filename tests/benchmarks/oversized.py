"""How long an oversized object holds up a pass, and how much memory it takes under a cap of 1 GB."""

from tests.benchmarks.measuring import Stopwatch
from tests.integration.meeting.oversized import NEIGHBOURS, OVERSIZED, add_neighbour, planted
from tests.sandbox.control_plane import ControlPlane, our_crds
from tests.sandbox.databases import create_database
from tests.sandbox.prometheus import Prometheus

_MOST_SECONDS = 2
_CAP_BYTES = 1 << 30


def measure_oversized(table):
    print("Oversized objects: the time above a pass over the good neighbour alone", flush=True)
    with ControlPlane(our_crds()) as control_plane, Prometheus() as prometheus:
        cluster, watch = control_plane.cluster, Stopwatch(control_plane.folder, control_plane.kubeconfig, _CAP_BYTES)
        for module in NEIGHBOURS:
            namespace = module.replace("_", "-")
            cluster.create_namespace(namespace)
            database = create_database(cluster, namespace, engine="postgresql") if module == "parameter_sync" else None
            add_neighbour(cluster, namespace, module, database)
            options = {"from_cluster": {"namespaces": [namespace]}, "fail_on_error": False}
            options |= {"prometheus": {"url": prometheus.url}} if module == "analytics_round" else {}
            task = {f"kubeloop.core.{module}": options}
            watch.playbook(task, changes=True)
            alone = watch.playbook(task, changes=False).seconds
            for name, case in ((name, case) for name, case in OVERSIZED.items() if case.module == module):
                with planted(cluster, namespace, case):
                    run = watch.playbook(task, changes=None, saying=case.reason)
                extra = run.seconds - alone
                table.row(f"{name}: {extra:.1f} s, {run.megabytes:.0f} MB", extra <= _MOST_SECONDS)
