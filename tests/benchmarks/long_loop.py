"""Whether a long `reconcile_until` grows. It runs beside the other works, and reads Linux's /proc."""

import contextlib
import os
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.measuring import Stopwatch
from tests.benchmarks.samples import namespace_name
from tests.sandbox.objects import ours
from tests.sandbox.real_objects import backup_job

_INTERVAL = "10s"
_PARTS = 6
_MOST_GROWTH = 1.05


class LongLoop:
    """Reconciles the workshop, which has a subject of each controller, and a schedule that fires every minute."""

    def __init__(self, workshop, duration):
        namespace = namespace_name("busy")
        spec = {"schedule": "* * * * *", "template": backup_job("minutely", namespace)}
        spec["retention"] = {"historyCountLimit": 1}
        workshop.cluster.create(ours("CronAnything", "minutely", namespace, spec))
        settings = (
            f"reconcile_until={duration} reconcile_interval={_INTERVAL} reconcile_prometheus={workshop.prometheus.url}"
        )
        ansible = Stopwatch(workshop.folder, workshop.kubeconfig).ansible
        command = ["ansible-playbook", "kubeloop.core.reconcile", "-e", settings]
        self._process = workshop.start("loop", command, env=ansible.environment)
        self._workshop, self._duration = workshop, duration
        self._samples = ThreadPoolExecutor(1).submit(self._sample_until_the_end)

    def _sample_until_the_end(self):
        samples = []
        while self._process.poll() is None:
            samples.append(_usage_of_tree(self._process.pid))
            time.sleep(1)
        return samples

    def report(self, table):
        """Wait for its end. The first sixth is left out, in which it loads its code and does each thing once."""
        samples, output = self._samples.result(), self._workshop.log("loop")
        assert self._process.returncode == 0, output[-6000:]
        passes, part = re.findall(r"Passes: (\d+)", output)[-1], len(samples) // _PARTS
        for title, series in zip(("Resident MB", "Open files"), zip(*samples, strict=True), strict=True):
            early, late = statistics.median(series[part : 2 * part]), statistics.median(series[-part:])
            cells = {
                f"`reconcile_until: {self._duration}`, {passes} passes": title,
                "Second sixth": f"{early:.0f}",
                "Last sixth": f"{late:.0f}",
                "Highest": f"{max(series):.0f}",
            }
            table.add(cells, f"within {_MOST_GROWTH - 1:.0%}", late <= early * _MOST_GROWTH)


def _usage_of_tree(root):
    """The resident megabytes and the open files of a process and of all below it."""
    parents, pages = {}, {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):  # it has ended meanwhile
            fields = stat.read_text().rpartition(")")[2].split()
            parents[int(stat.parent.name)], pages[int(stat.parent.name)] = int(fields[1]), int(fields[21])
    tree, files = [root], 0
    for pid in tree:
        tree += [child for child, parent in parents.items() if parent == pid]
        with contextlib.suppress(OSError):
            files += len(os.listdir(f"/proc/{pid}/fd"))
    return sum(pages.get(pid, 0) for pid in tree) * os.sysconf("SC_PAGE_SIZE") / (1 << 20), files
