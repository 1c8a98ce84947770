"""Keeps a scene up, and runs one work against it, again and again.

python -m tests.benchmarks.tuning stay --size 200 &        # until it is ended
python -m tests.benchmarks.tuning idle --link far          # a playbook: seconds, CPU, memory, requests
python -m tests.benchmarks.tuning idle --floor 16 64       # its floor, from so many threads
python -m tests.benchmarks.tuning quiet-pass --profile     # in this process, in one thread
"""

import argparse
import cProfile
import json
import pickle
import pstats
import signal
import time
from types import SimpleNamespace

from ansible_collections.kubeloop.core.plugins.module_utils._base.memory import tune_memory
from tests.benchmarks.samples import Workshop
from tests.benchmarks.stage import LINKS, staged
from tests.benchmarks.works import WORKS
from tests.integration.harness import Modules
from tests.sandbox.processes import CHECKOUT

_STAGE_FILE = CHECKOUT / "build/stage.pickle"


def stay(size):
    with Workshop() as workshop, staged(workshop, size) as stage:
        _STAGE_FILE.parent.mkdir(exist_ok=True)
        _STAGE_FILE.write_bytes(pickle.dumps(stage))
        print(f"The stage is up. A kubeconfig for each link is in {stage.folder}.", flush=True)
        signal.pause()


def play(work, link):
    run = work.run(link)
    print(f"{run.seconds:.2f} s, {run.cpu_seconds:.2f} s of CPU, {run.megabytes:.0f} MB, {run.requests} requests")


def show_floor(work, link, thread_counts):
    for compressed in (False, True):
        work.reset()
        print(f"lists{', compressed' * compressed}: {work.seconds_to_list(link, compressed):.2f} s")
    for threads in thread_counts:
        work.reset()
        print(f"writes from {threads} threads: {work.seconds_to_write(link, threads):.2f} s")


def profile(work, link, more_options):
    """Time spent waiting for the server shows as reads of a socket."""
    work.reset()
    modules, profiler = Modules(SimpleNamespace(url=None, cluster=work.cluster)), cProfile.Profile()
    modules.defaults = {"kubeconfig": str(link.kubeconfig), "concurrency": 1} | more_options
    tune_memory()
    for module, options in work.calls().items():
        began = time.process_time()
        result = profiler.runcall(modules, module, **options)
        print(f"{module}: {time.process_time() - began:.2f} s of CPU, {result['summary']}")
    profiler.dump_stats(kept := _STAGE_FILE.with_name("profile"))
    pstats.Stats(profiler).strip_dirs().sort_stats("tottime").print_stats(25)
    print(f"For more: python -m pstats {kept}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", choices=["stay", *WORKS])
    parser.add_argument("--size", type=int, help="200, or what the stage was started with")
    parser.add_argument("--link", choices=LINKS, default="near")
    parser.add_argument("--floor", type=int, nargs="*", metavar="THREADS")
    parser.add_argument("--profile", type=json.loads, nargs="?", const={}, metavar="MORE_OPTIONS_AS_JSON")
    arguments = parser.parse_args()
    if arguments.work == "stay":
        stay(arguments.size or 200)
    stage = pickle.loads(_STAGE_FILE.read_bytes())
    stage.size = arguments.size or stage.size
    work, link = WORKS[arguments.work](stage), stage.links[arguments.link]
    if arguments.floor is not None:
        show_floor(work, link, arguments.floor)
    elif arguments.profile is not None:
        profile(work, link, arguments.profile)
    else:
        play(work, link)


if __name__ == "__main__":
    main()
