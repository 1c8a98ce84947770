"""The work that is measured. Each has a scene, a playbook, and the requests that it cannot do without."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from tests.benchmarks.floor import BareClient, BareWrite
from tests.benchmarks.measuring import Stopwatch, timed
from tests.benchmarks.samples import (
    APPS,
    CONTROLLERS,
    DATABASE_NAMESPACE,
    SELECTOR,
    namespace_name,
    new_image,
    pass_options,
)
from tests.sandbox.databases import Database
from tests.sandbox.real_objects import backup_job

_MERGE = "application/merge-patch+json"
_STRATEGIC = "application/strategic-merge-patch+json"
_MAY_SLEEP = ("Deployment", "StatefulSet", "DaemonSet", "CronJob")


class Work:
    wording: str
    target = 1.2
    sample = "team"
    changes = True
    lists: tuple
    restored: tuple = ()
    """The keys in storage under which the work changes objects."""
    created: tuple = ("events/",)

    def __init__(self, stage):
        self.stage, self.cluster, self.size = stage, stage.cluster, stage.size
        self.count = self.size // len(APPS) if self.sample == "team" else self.size
        self.namespaces = [namespace_name(self.sample, number) for number in range(self.count)]
        self.places = [(namespace, app) for namespace in self.namespaces for app in APPS]
        self.title = self.wording.format(size=self.size, count=self.count)
        if stage.show(self.sample, self.count):
            self.settle()

    def settle(self):
        """Finish a scene that has just been set."""

    def reset(self):
        """Make the work due again."""
        if self.changes:
            for prefix in self.created:
                self.stage.storage.delete_all(prefix)
            self.stage.restore(self.sample, self.count, *self.restored)

    def calls(self):
        """The options of each module that does the work."""
        raise NotImplementedError

    def play(self, link):
        ((module, options),) = self.calls().items()
        return Stopwatch(self.stage.folder, link.kubeconfig).playbook(
            {f"kubeloop.core.{module}": options}, changes=self.changes
        )

    def run(self, link):
        """Time the playbook, and make sure that it did all the work, or wrote nothing."""
        self.reset()
        before = self.stage.served()
        run = self.play(link)
        served = self.stage.served() - before
        assert self.is_done() if self.changes else not served["writes"], served
        return replace(run, requests=served["requests"])

    def is_done(self):
        raise NotImplementedError

    def list_paths(self):
        return [self.cluster.path(kind) for kind in self.lists]

    def writes(self):
        """Stages that follow one another. Each is a list of chains, which may go side by side."""
        return []

    def seconds_to_list(self, link, compressed):
        paths = self.list_paths()
        with BareClient(self.stage, link, len(paths)) as client:
            return timed(lambda: client.read_lists(paths, compressed))

    def seconds_to_write(self, link, threads):
        stages = self.writes()
        with BareClient(self.stage, link, threads) as client:
            return timed(lambda: [client.write(chains) for chains in stages])

    def peer_definitions(self):
        """The same change as ready-made definitions for kubernetes.core.k8s, where it can make it."""

    def deployment_patches(self, body, content_type, query=""):
        paths = (self.cluster.path("Deployment", *place) + query for place in self.places)
        return [[BareWrite("PATCH", path, body, content_type)] for path in paths]

    def as_definitions(self, body):
        return [
            {"apiVersion": "apps/v1", "kind": "Deployment", **body}
            | {"metadata": {"namespace": namespace, "name": name, **body.get("metadata", {})}}
            for namespace, name in self.places
        ]

    def deployments(self):
        """A page at a time, since ten thousand are too many to hold."""
        query = {"limit": 500}
        while True:
            page = self.cluster.request("GET", self.cluster.path("Deployment"), **query)
            yield from page["items"]
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token


class Idle(Work):
    wording = "Idle {size:,} Deployments in {count:,} namespaces"
    lists = ("Namespace", *_MAY_SLEEP)
    restored = ("namespaces/", "deployments/")

    def calls(self):
        return {"idle_namespace": {"namespace_selectors": [SELECTOR], "state": "idled"}}

    def asleep(self):
        marks = {"labels": {"idling.amazee.io/idled": "true"}, "annotations": {"idling.amazee.io/unidle-replicas": "2"}}
        return {"metadata": marks, "spec": {"replicas": 0}}

    def writes(self):
        label = {"metadata": {"labels": {"idling.amazee.io/idled": "true"}}}
        paths = (self.cluster.path("Namespace", None, name) for name in self.namespaces)
        labelling = [[BareWrite("PATCH", path, label, _MERGE)] for path in paths]
        return [self.deployment_patches(self.asleep(), _MERGE) + labelling]

    def is_done(self):
        return [each["spec"]["replicas"] for each in self.deployments()] == [0] * self.size

    def peer_definitions(self):
        return self.as_definitions(self.asleep())


class Patch(Work):
    wording = "Patch {size:,} Deployments, dry runs included"
    lists = ("Namespace", "Deployment")
    restored = Idle.restored
    created = ("events/", "configmaps/default/", "secrets/default/")
    body = new_image("app")

    def calls(self):
        target = {"kind": "Deployment", "label_selectors": ["app.kubernetes.io/part-of=shop"]}
        patch = {"target_ref": target | {"namespace_selectors": [SELECTOR]}, "patch": self.body, "readiness_gates": []}
        return {"patch_apply": {"name": "upgrade", "namespace": "default", "patches": [patch]}}

    def writes(self):
        queries = ("?dryRun=All&fieldValidation=Strict", "")
        return [self.deployment_patches(self.body, _STRATEGIC, query) for query in queries]

    def is_done(self):
        images = [each["spec"]["template"]["spec"]["containers"][0]["image"] for each in self.deployments()]
        return images == [self.body["spec"]["template"]["spec"]["containers"][0]["image"]] * self.size

    def peer_definitions(self):
        return self.as_definitions(self.body)


class Fire(Work):
    wording = "Fire {size:,} due schedules"
    lists = ("Namespace", "CronAnything", "Job")
    restored = ("namespaces/", "kubeloop.io/cronanythings/")
    created = ("events/", "jobs/")
    now = datetime.now(UTC) + timedelta(days=1, hours=1)

    def calls(self):
        return {"cron_anything": {"from_cluster": {}, "now": self.now.isoformat(), "allow_future_now": True}}

    def writes(self):
        """The child, the status and the Event that every scheduler of Kubernetes writes."""
        path, status = self.cluster.path, {"status": {"lastScheduleTime": f"{self.now:%FT%TZ}"}}

        def firing(namespace, name):
            about = {"kind": "CronAnything", "namespace": namespace, "name": name}
            named = {"metadata": {"name": f"{name}-{self.now:%Y%m%d}"}}
            return [
                BareWrite("POST", path("Job", namespace), backup_job(name, namespace) | named),
                BareWrite("PATCH", path("CronAnything", namespace, name, "status"), status, _MERGE),
                BareWrite(
                    "POST", path("Event", namespace), named | {"involvedObject": about, "reason": "SuccessfulCreate"}
                ),
            ]

        return [[firing(*place) for place in self.places]]

    def is_done(self):
        listed = self.cluster.request("GET", self.cluster.path("Job"), limit=1)
        return len(listed["items"]) + listed["metadata"].get("remainingItemCount", 0) == self.size


class QuietIdle(Work):
    wording = "`idle_namespace` over {size:,} namespaces that are asleep"
    target = 1.1
    sample = "asleep"
    changes = False
    lists = Idle.lists
    calls = Idle.calls


class QuietPass(Work):
    wording = "`reconcile` with {size:,} of each subject"
    target = 1.5
    sample = "busy"
    changes = False
    lists = (*Idle.lists, "CronAnything", "Job", "IdlePolicy", "Trial", "ParameterSet", "Analytics")

    def calls(self):
        return {module: pass_options(module, self.stage.prometheus_url) for module in CONTROLLERS}

    def settle(self):
        """A Trial's status holds a digest that depends on its namespace, and the IdlePolicy's counts the copies."""
        watch = Stopwatch(self.stage.folder, self.stage.links["near"].kubeconfig)
        watch.run("kubeloop.core.reconcile", "-e", "reconcile_controllers=idle_namespace,patch_apply", changes=None)

    def play(self, link):
        watch = Stopwatch(self.stage.folder, link.kubeconfig)
        return watch.run(
            "kubeloop.core.reconcile", "-e", f"reconcile_prometheus={self.stage.prometheus_url}", changes=False
        )

    def list_paths(self):
        return [*super().list_paths(), self.cluster.path("Pod", DATABASE_NAMESPACE)]

    def seconds_to_list(self, link, compressed):
        database = Database(self.cluster, DATABASE_NAMESPACE, "orders", "mysql", replicas=1)
        return super().seconds_to_list(link, compressed) + timed(lambda: database.values("max_connections"))


WORKS = {"idle": Idle, "patch": Patch, "fire": Fire, "quiet-idle": QuietIdle, "quiet-pass": QuietPass}
