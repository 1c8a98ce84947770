"""One namespace of each sort, made by the real controllers and by ours. A scene is many copies of one."""

import hashlib
import re
from dataclasses import dataclass

from tests.benchmarks.storage import OpenControlPlane
from tests.integration.harness import Modules
from tests.sandbox.control_plane import our_crds
from tests.sandbox.databases import create_database
from tests.sandbox.objects import ours
from tests.sandbox.processes import eventually
from tests.sandbox.prometheus import Prometheus
from tests.sandbox.proxy import Proxy
from tests.sandbox.real_objects import backup_job, deploy_with_a_past

APPS = ("storefront", "checkout", "search", "accounts", "mailer")
SELECTOR = "env=preview"
CONTROLLERS = (
    "cron_anything",
    "idle_namespace",
    "parameter_sync",
    "patch_apply",
    "analytics_round",
)
"""Those that the role runs by default."""
ADMIN_NAMESPACE, DATABASE_NAMESPACE = "kubeloop-system", "data"
_UID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def namespace_name(sort, number=0):
    """All are equally long, since a stored object holds the length of each text."""
    return f"{sort}-{number:05}"


@dataclass
class Sample:
    sort: str
    stored: dict
    """The objects by their keys, as etcd holds them."""
    unique: list
    """The UIDs and checksums, of which each copy gets its own."""

    def copies(self, count, prefixes=("",)):
        chosen = {key: value for key, value in self.stored.items() if key.startswith(prefixes)}
        found = {key: [each for each in self.unique if each in value] for key, value in chosen.items()}
        original = namespace_name(self.sort)
        for name in (namespace_name(self.sort, number) for number in range(count)):
            own = {each: _another(each, name) for each in self.unique}
            for key, value in chosen.items():
                copy = value.replace(original.encode(), name.encode())
                for each in found[key]:
                    copy = copy.replace(each, own[each])
                yield key.replace(original, name), copy


def _another(text, name):
    digits = hashlib.sha256(text + name.encode()).hexdigest().encode()
    return b"-".join(digits[at : at + len(part)] for at, part in zip(range(0, 60, 12), text.split(b"-"), strict=False))


class Workshop(OpenControlPlane):
    """The cluster where the samples are made. It stays up, since the copies share its database server."""

    def __init__(self):
        self.prometheus = Prometheus()
        super().__init__(our_crds())
        with Proxy(self.cluster) as proxy:
            self._modules = Modules(proxy)
            self._make_team()
            self._make_asleep()
            self._make_busy()
        self.shared = self._stored(f"/{DATABASE_NAMESPACE}/", f"/{ADMIN_NAMESPACE}/", without=namespace_name("busy"))
        self.samples = {sort: self._sample(sort) for sort in ("team", "asleep", "busy")}

    def close(self):
        super().close()
        self.prometheus.close()

    def _namespace(self, sort, apps):
        name = namespace_name(sort)
        self.cluster.create_namespace(name, {"env": "preview", "sort": sort})
        deploy_with_a_past(self.cluster, name, apps)
        return name

    def _schedule(self, namespace, app, schedule):
        spec = {"schedule": schedule, "template": backup_job(app, namespace)}
        self.cluster.create(ours("CronAnything", app, namespace, spec))

    def _make_team(self):
        """Five Deployments and five nightly schedules."""
        namespace = self._namespace("team", APPS)
        for app in APPS:
            self._schedule(namespace, app, "0 2 * * *")
        self._modules("cron_anything", from_cluster={"namespaces": [namespace]})

    def _make_asleep(self):
        namespace = self._namespace("asleep", APPS[:1])
        self._modules("idle_namespace", namespace_selectors=["sort=asleep"], state="idled")
        self.cluster.wait_until_ready("Deployment", namespace, APPS[0])

    def _make_busy(self):
        """A Deployment, and one subject of each controller with its work done."""
        cluster, namespace, app = self.cluster, self._namespace("busy", APPS[:1]), APPS[0]
        for name in (ADMIN_NAMESPACE, DATABASE_NAMESPACE):
            cluster.create_namespace(name)
        database = create_database(cluster, DATABASE_NAMESPACE)
        target = {"targetRef": {"kind": "Deployment", "name": app}}
        self._schedule(namespace, app, "0 0 29 2 *")
        policy = {"namespaceSelectors": ["sort=busy"], "uptime": "always"}
        parameters = database.spec({"max_connections": 300}, configMap=None)
        rounds = {"completionStrategy": {"completionStrategyType": "Periodical"}}
        cluster.create(ours("IdlePolicy", "previews", ADMIN_NAMESPACE, policy))
        cluster.create(ours("ParameterSet", namespace, DATABASE_NAMESPACE, parameters))
        cluster.create(ours("Analytics", app, namespace, rounds))
        cluster.create(ours("Trial", "hotfix", namespace, {"patches": [target | {"patch": new_image(app)}]}))
        eventually(self._is_settled, "the controllers to settle", 180)

    def _is_settled(self):
        results = [self._modules(module, **pass_options(module, self.prometheus.url)) for module in CONTROLLERS]
        return not any(each["changed"] or each["summary"]["waiting"] for each in results)

    def _stored(self, *parts, without="events/"):
        keys = (key for key in self.storage.all_keys() if not key.startswith("events/") and without not in key)
        return {key: self.storage.get(key) for key in keys if any(part in f"{key}/" for part in parts)}

    def _sample(self, sort):
        name = namespace_name(sort)
        stored = self._stored(name)
        uids = [{uid for value in each.values() for uid in _UID.findall(value)} for each in (stored, self.shared)]
        templates = (each["spec"]["template"] for each in self.cluster.list("Deployment", name))
        checksums = [each["metadata"]["annotations"]["checksum/config"].encode() for each in templates]
        return Sample(sort, stored, [*sorted(uids[0] - uids[1]), *checksums])


def pass_options(module, prometheus_url):
    """What the role reconcile gives a module."""
    measures = module not in ("cron_anything", "parameter_sync")
    return {"from_cluster": {}, "wait": False} | ({"prometheus": {"url": prometheus_url}} if measures else {})


def new_image(name):
    container = {"name": "app", "image": f"registry.example.org/shop/{name}:2.14.2"}
    return {"spec": {"template": {"spec": {"containers": [container]}}}}
