"""The event source in this process, and what its tests put into a cluster."""

import asyncio
import contextlib
import queue
import runpy
import threading
from datetime import UTC, datetime
from pathlib import Path

import yaml

from ansible_collections.kubeloop.core.extensions.eda.plugins import event_source
from tests.manual import example
from tests.sandbox.names import unique_name
from tests.sandbox.objects import deployment, job_template, manifest, ours
from tests.sandbox.processes import CHECKOUT

PAGE = "docs/how-to/react-at-once.md"
FORCE_IDLED, UNIDLE = "idling.amazee.io/force-idled", "idling.amazee.io/unidle"
_RBAC = "rbac.authorization.k8s.io"


def run_source(events, arguments):
    """Load it by its path, as ansible-rulebook does."""
    return runpy.run_path(str(Path(*event_source.__path__, "changes.py")))["main"](events, arguments)


class Source:
    def __init__(self, **arguments):
        self._events, self._loop = queue.Queue(), asyncio.new_event_loop()
        self._task = self._loop.create_task(run_source(self, {"interval": "1h", "receipt_timeout": "1h"} | arguments))
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        self.first = self.next()
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()
        self._loop.close()

    def _run(self):
        try:
            with contextlib.suppress(asyncio.CancelledError):
                self._loop.run_until_complete(self._task)
        except Exception as error:
            self._events.put(error)

    async def put(self, event):
        self._events.put(event)

    def next(self):
        if isinstance(event := self._events.get(timeout=90), Exception):
            raise event
        return event["kubeloop"]

    def named_until(self, *wanted):
        """Return all that the events name, as Kind/name, up to the one that completes the wanted."""
        named = set()
        while not named.issuperset(wanted):
            named |= {f"{each['kind']}/{each['name']}" for each in self.next()["objects"]}
        return named


def mark(cluster, kind, namespace, name, **metadata):
    cluster.patch(kind, namespace, name, {"metadata": metadata})


def replicas(cluster, namespace):
    return cluster.get("Deployment", namespace, "web")["spec"]["replicas"]


def schedule(name, namespace, when=None, **metadata):
    """Unless told when, its next slot is half a day away."""
    when = when or f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"
    return ours("CronAnything", name, namespace, {"schedule": when, "template": job_template()}, **metadata)


def environment(cluster, **labels):
    """Make a namespace with a Deployment named web."""
    name = unique_name("test")
    cluster.create_namespace(name, labels)
    cluster.create(deployment("web", name))
    return name


def account_with_documented_rights(cluster, namespaces):
    """Return the name of a service account in ``default`` with the install role's rules in these namespaces only."""
    name = unique_name("events")
    folder = CHECKOUT / "roles/install/files/rules"
    parts = ["common", *yaml.safe_load((folder.parent.parent / "defaults/main.yml").read_text())["install_controllers"]]
    rules = [rule for part in parts for rule in yaml.safe_load((folder / f"{part}.yml").read_text())]
    rules += yaml.safe_load(example(PAGE, "Grant the rights"))["install_extra_rules"]
    cluster.create(manifest("v1", "ServiceAccount", name, "default"))
    subjects = [{"kind": "ServiceAccount", "namespace": "default", "name": name}]
    for namespace in namespaces:
        cluster.create(manifest(f"{_RBAC}/v1", "Role", name, namespace, rules=rules))
        role = {"apiGroup": _RBAC, "kind": "Role", "name": name}
        cluster.create(manifest(f"{_RBAC}/v1", "RoleBinding", name, namespace, roleRef=role, subjects=subjects))
        cluster.wait_until_allowed(f"system:serviceaccount:default:{name}", "watch", "events", namespace)
    return name
