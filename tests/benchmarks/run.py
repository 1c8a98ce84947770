"""`make bench`: whole playbooks against a floor and against kubernetes.core, as ratios of one run."""

import argparse
import os
import statistics
import sys

from tests.benchmarks.events import measure_events
from tests.benchmarks.gates import measure_gates
from tests.benchmarks.measuring import Stopwatch, median_run
from tests.benchmarks.oversized import measure_oversized
from tests.benchmarks.search import measure_search
from tests.benchmarks.waker import measure_waker
from tests.benchmarks.works import WORKS, Idle, Quiet
from tests.integration.harness import Modules
from tests.sandbox.control_plane import ControlPlane, our_crds
from tests.sandbox.prometheus import Prometheus
from tests.sandbox.proxy import Proxy

_OTHERS = {
    "gates": measure_gates,
    "oversized": measure_oversized,
    "waker": measure_waker,
    "events": measure_events,
    "search": measure_search,
}
_REPEATS = 3
_LOOP_SAMPLE = 10
_MOST_GROWTH = 12
_MOST_MEGABYTES = 300
_MOST_QUIET_REQUESTS = 60
_TIMES_FASTER_THAN_A_LOOP = 100


class Table:
    def __init__(self):
        self.missed = 0

    def row(self, text, holds=None):
        self.missed += holds is False
        print(f"  {text}{ {True: '  ok', False: '  MISSED', None: ''}[holds] }", flush=True)


def run_once(work, watch):
    work.reset()
    run = watch.playbook(work.task(), changes=work.changes)
    assert work.is_done()
    return run


def floor_once(work, watch):
    work.reset()
    return watch.ping() + work.necessary_seconds()


def compare_with_peer(work, watch, ours, table):
    def peer(task):
        return watch.playbook(task, changes=True).seconds

    work.reset()
    if not (definitions := work.peer_definitions()):
        return
    one_task = peer({"kubernetes.core.k8s": {"state": "patched", "definition": definitions}})
    table.row(
        f"kubernetes.core in one task {one_task:.1f} s, {one_task / ours:.1f} x ours (target: above 1)", one_task > ours
    )
    work.reset()
    sample = work.peer_definitions()[:_LOOP_SAMPLE]
    looped = peer({"kubernetes.core.k8s": {"state": "patched", "definition": "{{ item }}"}, "loop": sample})
    loop = (looped - watch.ping()) / len(sample) * work.size
    holds = loop / ours >= _TIMES_FASTER_THAN_A_LOOP if isinstance(work, Idle) else None
    table.row(f"kubernetes.core in a loop {loop:.0f} s from a sample of {len(sample)}, {loop / ours:.0f} x ours", holds)


def count_requests(work, table):
    with Proxy(work.cluster) as proxy:
        Modules(proxy)(work.module, **work.arguments())
    holds = not proxy.writes and len(proxy.requests) <= _MOST_QUIET_REQUESTS
    table.row(f"{len(proxy.requests)} requests, {len(proxy.writes)} writes", holds)


def measure(work_type, size, table, smaller=None):
    with ControlPlane(our_crds(), work_type.runs_workloads) as control_plane, Prometheus() as prometheus:
        work, watch = work_type(control_plane.cluster, size, prometheus), Stopwatch(control_plane)
        if isinstance(work, Quiet):
            watch.playbook(work.task(), changes=True)
        if smaller:
            ours = median_run([run_once(work, watch) for repeat in range(1 if work.changes else _REPEATS)])
            growth = ours.seconds / smaller.seconds
            holds = growth <= _MOST_GROWTH and ours.megabytes < _MOST_MEGABYTES
            table.row(f"{size:,}: {ours.seconds:.1f} s, {growth:.1f} x the time, {ours.megabytes:.0f} MB", holds)
            return ours
        runs, floors = zip(
            *[(run_once(work, watch), floor_once(work, watch)) for repeat in range(_REPEATS)], strict=True
        )
        ours, floor = median_run(runs), statistics.median(floors)
        ratio = ours.seconds / floor
        text = f"{size:,}: {ours.seconds:.2f} s, floor {floor:.2f} s, {ratio:.2f} x floor (target: {work.target})"
        table.row(f"{text}, {ours.megabytes:.0f} MB", ratio <= work.target)
        compare_with_peer(work, watch, ours.seconds, table)
        if isinstance(work, Quiet):
            count_requests(work, table)
        return ours


def main():
    parser, names = argparse.ArgumentParser(description=__doc__), [*WORKS, *_OTHERS]
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--small", action="store_true", help="leave out the runs at ten times the size")
    arguments, table = parser.parse_args(), Table()
    print(f"{os.cpu_count()} cores, shared by Ansible and the servers")
    for name in arguments.works or names:
        if name in _OTHERS:
            _OTHERS[name](table)
            continue
        work_type = WORKS[name]
        print(work_type.title, flush=True)
        small = measure(work_type, work_type.base_size, table)
        if not arguments.small:
            measure(work_type, work_type.base_size * 10, table, small)
    sys.exit(f"{table.missed} targets missed" if table.missed else 0)


if __name__ == "__main__":
    main()
