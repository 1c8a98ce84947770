"""Times whole ansible-playbook processes."""

import os
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.sandbox.playbooks import Ansible
from tools.peers import PEERS

THREADS = 10
TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(order=True)
class Run:
    seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""
    cpu_seconds: float
    requests: int = 0


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def in_threads(work, items):
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


class Stopwatch:
    def __init__(self, folder, kubeconfig, cap_bytes=resource.RLIM_INFINITY, collections=PEERS):
        self.cap_bytes = cap_bytes
        self.ansible = Ansible(folder, K8S_AUTH_KUBECONFIG=kubeconfig, ANSIBLE_COLLECTIONS_PATH=collections)
        self.ansible.environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def playbook(self, task, *, changes, saying=""):
        return self.run(self.ansible.write_play([task]), *["-v"] * bool(saying), changes=changes, saying=saying)

    def run(self, *arguments, changes, saying=""):
        usage_file = self.ansible.folder / "usage"
        recorder = (sys.executable, "-I", "-S", "-c", _RECORD_USAGE, usage_file, self.cap_bytes)
        began = time.perf_counter()
        output = self.ansible.command(*recorder, "ansible-playbook", *arguments)
        seconds = time.perf_counter() - began
        assert saying in output, output[-6000:]
        assert changes is None or ("changed=0" not in output) == changes, output[-6000:]
        peak, cpu_seconds = map(float, usage_file.read_text().split())
        return Run(seconds, peak / (1 << 20 if os.uname().sysname == "Darwin" else 1 << 10), cpu_seconds)

    def ping(self):
        return self.playbook({"ansible.builtin.ping": {}}, changes=False).seconds


# A child's peak starts at its parent's size, so a small process stands between this one and Ansible.
_RECORD_USAGE = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[2]),) * 2)
status, usage = os.wait4(os.posix_spawnp(sys.argv[3], sys.argv[3:], os.environ), 0)[1:]
open(sys.argv[1], "w").write(f"{usage.ru_maxrss} {usage.ru_utime + usage.ru_stime}")
sys.exit(os.waitstatus_to_exitcode(status))
"""
