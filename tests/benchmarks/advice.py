"""Advice from a week of history, by today's code and by the first release."""

import time
from datetime import UTC, datetime

from tests.benchmarks.measuring import TIMES, Stopwatch
from tests.benchmarks.samples import APPS, namespace_name
from tests.benchmarks.stage import LINKS
from tests.integration.released.releases import RELEASES, Release
from tests.sandbox.distance import far_away
from tests.sandbox.prometheus import Prometheus
from tests.sandbox.usage import daily, write_usage

_RELEASE = RELEASES["format-1"]
_DAYS = 7
_REPEATS = 2
_TARGET = 0.75


def measure_advice(stage, table):
    """Over a fifth of the stage's size."""
    namespaces = [namespace_name("team", number) for number in range(max(1, stage.size // 5 // len(APPS)))]
    workloads, end = len(namespaces) * len(APPS), int(time.time())
    stage.show("team", len(namespaces))
    stage.restore("team", len(namespaces), "namespaces/", "deployments/")
    release = Release(_RELEASE, stage.folder / "release")
    with Prometheus() as prometheus:
        _write_history(prometheus, namespaces, end)

        def advise(link, url, **whose):
            options = {"namespaces": namespaces, "prometheus": {"url": url}}
            task = {"kubeloop.core.analytics_round": options | {"now": datetime.fromtimestamp(end, UTC).isoformat()}}
            task |= {"register": "result", "failed_when": f"result.totals.advised != {workloads}"}
            before = prometheus.queries_served()
            run = Stopwatch(stage.folder, stage.links[link].kubeconfig, **whose).playbook(task, changes=False)
            return run.seconds, prometheus.queries_served() - before

        for link, url in {"near": prometheus.url, "far": far_away(prometheus, prometheus.url)}.items():
            rounds = [(advise(link, url), advise(link, url, collections=release.folder)) for _ in range(_REPEATS)]
            (seconds, queries), (seconds_then, queries_then) = map(min, zip(*rounds, strict=True))
            cells = {
                "Advice": f"{workloads:,} workloads in {len(namespaces)} namespaces",
                "Latency": LINKS[link],
                "Seconds": f"{seconds:.1f}",
                f"With {_RELEASE}": f"{seconds_then:.1f}",
                f"{TIMES} its time": f"{seconds / seconds_then:.2f}",
                "Queries": queries,
                "Its queries": queries_then,
            }
            table.add(cells, str(_TARGET), seconds <= _TARGET * seconds_then and queries < queries_then)


def _write_history(prometheus, namespaces, end):
    load = daily("100m", "400m")
    cpu = [load(minute * 60) for minute in range(_DAYS * 1440)]
    usage = {"cpu": cpu, "memory": [cores * 1e9 for cores in cpu], "days": _DAYS, "end": end}
    for namespace in namespaces:
        for app in APPS:
            for container in ("app", "proxy"):
                write_usage(prometheus, namespace, app, container=container, **usage)
