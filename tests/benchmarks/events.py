"""How soon a label wakes a namespace under ansible-rulebook."""

import os
import statistics
import time

from tests.benchmarks.measuring import timed
from tests.integration.events.scenes import FORCE_IDLED, UNIDLE, environment, mark, replicas
from tests.sandbox.control_plane import ControlPlane, our_crds
from tests.sandbox.rulebook import Rulebook

_TIMED, _MOST_SECONDS = 7, 3


def measure_events(table):
    print(f"The rulebook: {_TIMED} namespaces, woken one by one", flush=True)
    with ControlPlane(our_crds()) as plane:
        cluster = plane.cluster
        cluster.create_namespace("kubeloop-system")
        names = [environment(cluster, **{FORCE_IDLED: "true"}) for _ in range(_TIMED)]
        with Rulebook(plane.kubeconfig) as rulebook:
            rulebook.wait_until(lambda: not any(replicas(cluster, name) for name in names), "the sleep")
            times = []
            for name in names:
                rulebook.wait_until(lambda: rulebook.ended == len(rulebook.causes), "the pass to end")
                time.sleep(1)  # for ansible-runner to tidy up
                times.append(timed(lambda name=name: _wake(cluster, name)))
    said = f"median {statistics.median(times):.1f} s, slowest of {_TIMED} {max(times):.1f} s"
    load = f"at a load of {os.getloadavg()[0]:.1f}"
    table.row(f"from the label to the scale-up: {said}, {load} (target: {_MOST_SECONDS})", max(times) <= _MOST_SECONDS)


def _wake(cluster, name):
    mark(cluster, "Namespace", None, name, labels={UNIDLE: "true"})
    deadline = time.monotonic() + 60
    while not replicas(cluster, name):
        assert time.monotonic() < deadline, f"{name} was not woken"
        time.sleep(0.03)
