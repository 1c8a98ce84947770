"""A work against its floor, against kubernetes.core, and against itself at ten times the size."""

import shutil

from tests.benchmarks.measuring import TIMES, Stopwatch
from tests.benchmarks.stage import LINKS
from tests.benchmarks.works import Idle
from tests.sandbox.processes import CHECKOUT

# There is one run of ours for each of these floors, and the fastest of either counts.
_THREADS = {"near": (8, 32), "far": (32, 96), "busy": (256,)}
_QUIET_REPEATS = 3
_LOOP_SAMPLE = 10
_TIMES_FASTER_THAN_A_LOOP = 100
_MOST_GROWTH = 12
_MOST_MEGABYTES = 300
_EMPTY_TARGET, _EMPTY_REPEATS = 1.5, 7


def against_floor(work, link, table):
    """Return our fastest run."""
    watch = Stopwatch(work.stage.folder, link.kubeconfig)
    runs, pings, lists, writes = [], [], [], []
    for threads in _THREADS[link.name] if work.changes else [1] * _QUIET_REPEATS:
        runs.append(work.run(link))
        pings += [watch.ping(), watch.ping()]
        work.reset()
        lists += [work.seconds_to_list(link, compressed) for compressed in (False, True)]
        writes.append((work.seconds_to_write(link, threads), threads))
    ours, (writing, threads) = min(runs), min(writes)
    floor = min(pings) + min(lists) + writing
    if work.changes:
        tried = ", ".join(f"{seconds:.1f} s from {count} threads" for seconds, count in writes)
        table.row(f"floor: ping {min(pings):.2f} s, lists {min(lists):.2f} s, writes {tried}")
    cells = {
        "Work" if work.changes else "A pass with nothing to do": work.title,
        "Latency": LINKS[link.name],
        "Seconds": f"{ours.seconds:.1f}",
        "Floor": f"{floor:.1f}" + f" ({threads})" * work.changes,
        f"{TIMES} floor": f"{ours.seconds / floor:.2f}",
        "Requests": f"{ours.requests:,}",
        "MB": f"{ours.megabytes:.0f}",
    }
    if link.name == "busy":
        table.add(cells)
    else:
        table.add(cells, str(work.target), ours.seconds <= work.target * floor)
    return ours


def against_peer(work, ours, table):
    if not (definitions := work.peer_definitions()):
        return
    watch = Stopwatch(work.stage.folder, work.stage.links["near"].kubeconfig)

    def peer(definition, **keywords):
        work.reset()
        task = {"kubernetes.core.k8s": {"state": "patched", "definition": definition}} | keywords
        return watch.playbook(task, changes=True).seconds

    one_task, sample = peer(definitions) / ours.seconds, definitions[:_LOOP_SAMPLE]
    loop = (peer("{{ item }}", loop=sample) - watch.ping()) / len(sample) * work.size / ours.seconds
    least = _TIMES_FASTER_THAN_A_LOOP if isinstance(work, Idle) else 1
    cells = {
        "The same change with `kubernetes.core.k8s`": work.title,
        f"As one task: {TIMES} our time": f"{one_task:.1f}",
        "As a loop": f"{loop:.0f}",
    }
    table.add(cells, f"over 1 and {least}", one_task > 1 and loop > least)


def against_smaller(work, smaller, table):
    ours = work.run(work.stage.links["near"])
    growth = ours.seconds / smaller.seconds
    cells = {
        "Ten times the size": work.title,
        "Seconds": f"{ours.seconds:.1f}",
        f"{TIMES} the time": f"{growth:.1f}",
        "MB": f"{ours.megabytes:.0f}",
    }
    holds = growth <= _MOST_GROWTH and ours.megabytes < _MOST_MEGABYTES
    table.add(cells, f"{_MOST_GROWTH} {TIMES}, {_MOST_MEGABYTES} MB", holds)


def measure_empty(stage, table):
    """The whole playbook on a cluster that has our kinds and no object of them, against a ping."""
    stage.clear()
    kubeconfig, fresh = stage.links["near"].kubeconfig, stage.folder / "without-bytecode"
    for part in ("meta", "playbooks", "plugins", "roles"):
        copy = fresh / "ansible_collections/kubeloop/core" / part
        shutil.copytree(CHECKOUT / part, copy, ignore=shutil.ignore_patterns("__pycache__"))
    usual, read_only = Stopwatch(stage.folder, kubeconfig), Stopwatch(stage.folder, kubeconfig, collections=fresh)
    read_only.ansible.environment["PYTHONDONTWRITEBYTECODE"] = "1"

    def seconds(watch):
        return watch.run("kubeloop.core.reconcile", changes=False).seconds

    rounds = [(usual.ping(), seconds(usual), seconds(read_only)) for _ in range(_EMPTY_REPEATS)]
    ping, cached, compiling = map(min, zip(*rounds, strict=True))

    def cells(title, ours):
        figures = {"Seconds": f"{ours:.2f}", "One ping": f"{ping:.2f}", f"{TIMES} ping": f"{ours / ping:.2f}"}
        return {"`reconcile` on an empty cluster": title} | figures

    table.add(cells("As usual", cached), str(_EMPTY_TARGET), cached <= _EMPTY_TARGET * ping)
    table.add(cells("Where Python cannot keep bytecode", compiling))
