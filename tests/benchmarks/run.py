"""`make bench`: whole playbooks on real objects, against a floor, as ratios of one run."""

import argparse
import itertools
import os
import sys

from tests.benchmarks.advice import measure_advice
from tests.benchmarks.comparing import against_floor, against_peer, against_smaller, measure_empty
from tests.benchmarks.events import measure_events
from tests.benchmarks.gates import measure_gates
from tests.benchmarks.long_loop import LongLoop
from tests.benchmarks.oversized import measure_oversized
from tests.benchmarks.samples import Workshop
from tests.benchmarks.search import measure_search
from tests.benchmarks.stage import staged
from tests.benchmarks.table import Table
from tests.benchmarks.waker import measure_waker
from tests.benchmarks.works import WORKS

_ON_THE_STAGE = {"advise": measure_advice, "empty": measure_empty}
_TABLE = [*WORKS, *_ON_THE_STAGE, "loop"]
_APART = {
    "gates": measure_gates,
    "oversized": measure_oversized,
    "waker": measure_waker,
    "events": measure_events,
    "search": measure_search,
}


def measure_table(names, arguments, table):
    with Workshop() as workshop:
        loop = None
        with table.going_on("loop"):
            loop = LongLoop(workshop, arguments.loop) if "loop" in names else None
        with table.going_on("the stage"):
            smaller = _measure_at_size(names, workshop, arguments.size, table)
            if not arguments.small:
                _measure_larger(smaller, workshop, arguments.size * 10, table)
        if loop:
            print(f"{table.markdown()}\n\nWaiting for the loop to end.", flush=True)
            with table.going_on("loop"):
                loop.report(table)


def _measure_at_size(names, workshop, size, table):
    """Return each work's fastest run without latency."""
    fastest = {}
    with staged(workshop, size) as stage:
        for name in (name for name in WORKS if name in names):
            with table.going_on(name):
                work = WORKS[name](stage)
                fastest[name] = against_floor(work, stage.links["near"], table)
                for link in ("far", "busy") if work.changes else ("far",):
                    with table.going_on(f"{name}, {link}"):
                        against_floor(work, stage.links[link], table)
                against_peer(work, fastest[name], table)
        for name in (name for name in _ON_THE_STAGE if name in names):
            with table.going_on(name):
                _ON_THE_STAGE[name](stage, table)
    return fastest


def _measure_larger(smaller, workshop, size, table):
    """Each scene gets a stage of its own, since etcd would not hold the history of all."""
    for _, names in itertools.groupby(smaller, lambda name: WORKS[name].sample):
        with staged(workshop, size) as stage:
            for name in names:
                with table.going_on(f"{name} at {size:,}"):
                    against_smaller(WORKS[name](stage), smaller[name], table)


def main():
    parser, known = argparse.ArgumentParser(description=__doc__), ["table", *_TABLE, *_APART]
    about = f"table (the default), which is {', '.join(_TABLE)}; or {', '.join(_APART)}"
    parser.add_argument("works", nargs="*", metavar="WORK", default=["table"], help=about)
    parser.add_argument("--size", type=int, default=1000, help="a multiple of 5; the targets are meant for 1000")
    parser.add_argument("--small", action="store_true", help="leave out the runs at ten times the size")
    parser.add_argument("--loop", default="30m", metavar="DURATION", help="how long the loop runs (30m)")
    arguments, table = parser.parse_args(), Table()
    if unknown := set(arguments.works).difference(known):
        parser.error(f"there is no work {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    print(f"{os.cpu_count()} cores, shared by Ansible and the servers, at a load of {os.getloadavg()[0]:.1f}")
    try:
        if names := [name for name in _TABLE if {name, "table"} & set(arguments.works)]:
            with table.going_on("the table"):
                measure_table(names, arguments, table)
        for name in (name for name in _APART if name in arguments.works):
            with table.going_on(name):
                _APART[name](table)
    finally:  # also after Ctrl-C
        print(table.markdown())
    sys.exit(f"{table.missed} targets missed" if table.missed else 0)


if __name__ == "__main__":
    main()
