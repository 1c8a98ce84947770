"""A cluster without controllers that holds one scene at a time, and the links by which it is reached."""

import collections
import contextlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tests.benchmarks.samples import namespace_name
from tests.benchmarks.storage import OpenControlPlane, Storage
from tests.sandbox.cluster import Cluster, RequestFailed
from tests.sandbox.control_plane import our_crds
from tests.sandbox.distance import far_away, overloaded
from tests.sandbox.processes import eventually

LINKS = {"near": "none", "far": "40 ms", "busy": "40 ms, 429s"}
_LISTED = ("Namespace", "Deployment", "ReplicaSet", "Pod", "Job", "CronAnything", "Trial", "Analytics")
_COUNTER = re.compile(r'^apiserver_request_total\{.*dry_run="(\w*)".*,resource="(\w*)".*verb="(\w+)".*\} (\S+)', re.M)
_THE_SERVERS_OWN = ("leases", "endpoints", "endpointslices", "services", "servicecidrs", "ipaddresses")


@dataclass
class Link:
    name: str
    url: str
    kubeconfig: Path


@dataclass
class Stage:
    """Plain values, so that another process can use a stage that this one keeps up."""

    folder: Path
    token: str
    ca_file: str
    storage: Storage
    links: dict
    prometheus_url: str
    samples: dict
    shared: dict
    size: int

    @cached_property
    def cluster(self):
        return Cluster(self.links["near"].url, self.token, self.ca_file)

    def show(self, sort, count):
        """Replace the scene with so many copies of a sample. Return False if they are there already."""
        last, beyond = (self.cluster.get("Namespace", None, namespace_name(sort, at)) for at in (count - 1, count))
        if last and not beyond:
            return False
        self.clear()
        self.storage.put_all(self.shared.items() if sort == "busy" else ())
        self.restore(sort, count, "")
        return True

    def clear(self):
        """Remove every namespace of ours, with all that is in it."""
        places = "|".join(["data", "kubeloop-system", *(f"{sort}-" for sort in self.samples)])
        found = (re.match(rf".*?/({places})(?=$|/|\d)", key) for key in self.storage.all_keys())
        for prefix in {each[0] for each in found if each}:
            self.storage.delete_all(prefix)

    def restore(self, sort, count, *prefixes):
        """Put the objects under these keys back as the sample has them, and wait for the server's cache."""
        self.storage.put_all(self.samples[sort].copies(count, prefixes))
        for kind in _LISTED:
            eventually(lambda kind=kind: self._answers(kind), f"the server to list {kind} objects", 300)

    def _answers(self, kind):
        with contextlib.suppress(RequestFailed):
            return self.cluster.request("GET", self.cluster.path(kind), fieldSelector="metadata.name=none")

    def served(self):
        """How many ``requests`` the API server has answered by its own count, and how many of them were ``writes``."""
        counts = collections.Counter()
        for dry_run, resource, verb, count in _COUNTER.findall(self.cluster.open("GET", "/metrics").data.decode()):
            if resource not in _THE_SERVERS_OWN and verb != "WATCH":
                counts["requests"] += int(float(count))
                counts["writes"] += 0 if dry_run or verb in ("GET", "LIST") else int(float(count))
        return counts


@contextlib.contextmanager
def staged(workshop, size):
    with OpenControlPlane(our_crds(), run_workloads=False) as plane:
        cluster = plane.cluster
        urls = {"near": cluster.url, "far": far_away(plane, cluster.url), "busy": far_away(plane, overloaded(plane))}
        yield Stage(
            folder=plane.folder,
            token=cluster.token,
            ca_file=cluster.ca_file,
            storage=plane.storage,
            links={
                name: Link(name, url, plane.write_kubeconfig(name, cluster.token, url)) for name, url in urls.items()
            },
            prometheus_url=workshop.prometheus.url,
            samples=workshop.samples,
            shared=workshop.shared,
            size=size,
        )
