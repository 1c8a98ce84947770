import base64
import json
import threading

import pytest

from tests.integration.patching.scenes import MODULE, STORMFORGE, fates, image, later, target_writes
from tests.sandbox.objects import config_map, deployment, manifest, ours
from tests.sandbox.proxy import refusal

OURS = "kubeloop.io/v1alpha1"
PREFIX = "stormforge.io/trial-"
PARAMETERS = [{"name": "cpu", "min": 100, "max": 900}, {"name": "gc", "values": ["G1", "Serial"]}]
ASSIGNED = [{"name": "cpu", "value": 250}, {"name": "gc", "value": "G1"}]
TUNE_CPU = "spec: {template: {spec: {containers: [{name: app, resources: {limits: {cpu: '{{ .Values.cpu }}m'}}}]}}}"
THEN = "2025-01-01T00:00:00Z"


def aimed(kind, name, text, api_version="apps/v1", **more):
    return {"targetRef": {"apiVersion": api_version, "kind": kind, "name": name}, "patch": text, **more}


def condition(name, status="True"):
    return {"type": PREFIX + name, "status": status, "lastProbeTime": THEN, "lastTransitionTime": THEN}


class Lab:
    """An Experiment named tune and its Trials, of one API version."""

    def __init__(self, shop, api_version):
        self.shop, self.api_version, self.kind = shop, api_version, f"{api_version}/Trial"

    def experiment(self, *patches, **spec):
        spec = {"parameters": PARAMETERS, "metrics": [], "patches": list(patches)} | spec
        self.shop.create(manifest(self.api_version, "Experiment", "tune", spec=spec))

    def trial(self, name="tune-007", status=None, annotations=None, **spec):
        labels, spec = {"stormforge.io/experiment": "tune"}, {"assignments": ASSIGNED} | spec
        self.shop.create(manifest(self.api_version, "Trial", name, None, labels, annotations, spec=spec))
        if status:
            status = {"phase": "Created", "assignments": "", "values": ""} | status
            subresource = "status" if self.api_version == OURS else None
            self.shop.edit(name, {"status": status}, self.kind, subresource=subresource)

    def source(self):
        return {"from_cluster": {"api_version": self.api_version, "namespaces": [self.shop.namespace]}}

    def __call__(self, **options):
        return self.shop.run(MODULE, **self.source(), **options)

    def quietly(self, **options):
        return self.shop.run.without_writes(MODULE, **self.source(), **options)

    def status(self, name="tune-007"):
        return self.shop.get(name, self.kind)["status"]

    def conditions(self):
        found = self.status()["conditions"]
        return {each["type"].removeprefix(PREFIX): each["status"] for each in found if each["type"] != "Ready"}


@pytest.fixture(params=[OURS, STORMFORGE])
def lab(request, shop, stormforge):
    return Lab(shop, request.param)


@pytest.fixture
def upstream(shop, stormforge):
    return Lab(shop, STORMFORGE)


@pytest.fixture
def own(shop):
    return Lab(shop, OURS)


def test_a_trial_is_patched_then_waited_for_then_kept_as_assigned(lab, shop):
    shop.deploy("web")
    lab.experiment(aimed("Deployment", "web", TUNE_CPU))
    lab.trial()
    lab.quietly(check=True)
    lab(wait=False)
    status, target = (
        lab.status(),
        {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": shop.namespace, "name": "web"},
    )
    assert (status["phase"], status["assignments"]) == ("Waiting", "cpu=250, gc=G1")
    assert lab.conditions() == {"patched": "True", "ready": "False"}
    (operation,) = status["patchOperations"]
    assert "250m" in base64.b64decode(operation.pop("data")).decode()
    assert operation == {"targetRef": target, "patchType": "application/strategic-merge-patch+json"}
    timing = {"initialDelaySeconds": 1, "periodSeconds": 5, "attemptsRemaining": 36}
    assert status["readinessChecks"] == [{"targetRef": target, "conditionTypes": ["stormforge.io/app-ready"], **timing}]

    lab()
    assert (lab.status()["phase"], lab.conditions()) == ("Stabilized", {"patched": "True", "ready": "True"})
    assert "attemptsRemaining" not in lab.status()["readinessChecks"][0]
    lab.quietly()

    shop.edit("tune-007", {"spec": {"assignments": [{"name": "cpu", "value": 300}, ASSIGNED[1]]}}, lab.kind)
    lab()
    assert shop.app("web")["resources"]["limits"] == {"cpu": "300m"}
    lab(state="reverted")
    assert (shop.app("web")["resources"], lab.status()["phase"]) == ({}, "Reverted")


def test_stormforges_trial_keeps_a_failure_and_ours_rolls_it_back(lab, shop):
    shop.deploy("web")
    lab.experiment(aimed("Deployment", "web", json.dumps(image("oom"))))
    lab.trial()
    assert lab(fails=True).only["reason"] == "OOMKilled"
    assert (lab.status()["phase"], lab.conditions()["failed"]) == ("Failed", "True")
    assert "OOMKilled" in lab.status()["values"]
    is_ours = lab.api_version == OURS
    assert (shop.tags(), shop.claimed()) == ({"web": "1" if is_ours else "oom"}, [])
    assert lab.quietly(fails=is_ours).only["outcome"] == ("failed" if is_ours else "skipped")

    shop.edit("tune-007", {"metadata": {"annotations": {"kubeloop.io/retry": "1"}}}, lab.kind)
    assert lab(fails=True)["changed"]


def test_a_failed_write_shows_which_operations_were_not_sent(upstream, shop, proxy):
    shop.create(*map(config_map, "abc"))
    upstream.experiment(*(aimed("ConfigMap", name, "data: {k: v}", "v1") for name in "abc"))
    upstream.trial()
    proxy.on(lambda request: request.is_write and request.path.endswith("/b"), refusal(422))
    assert upstream(concurrency=1, fails=True).only["reason"] == "PatchFailed"
    assert [each.get("attemptsRemaining", 0) for each in upstream.status()["patchOperations"]] == [0, 0, 3]
    assert upstream.conditions() == {"patched": "False", "failed": "True"}


def test_an_absent_target_fails_the_trial_before_the_first_write(lab, shop):
    shop.create(config_map("a"))
    lab.experiment(*(aimed("ConfigMap", name, "data: {k: v}", "v1") for name in ("a", "ghost")))
    lab.trial()
    assert lab(fails=True).only["reason"] == "PatchFailed"
    assert (shop.data("a"), lab.conditions()) == (None, {"patched": "False", "failed": "True"})
    lab.quietly(fails=lab.api_version == OURS)


def test_operations_are_listed_with_configuration_first_and_checks_in_patch_order(upstream, shop):
    shop.deploy("a", replicas=0)
    scaled = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}, "maxReplicas": 3}
    shop.create(manifest("v1", "Secret", "s"), config_map("c"))
    shop.create(manifest("autoscaling/v2", "HorizontalPodAutoscaler", "h", spec=scaled))
    targets = [
        ("Deployment", "a", "apps/v1"),
        ("Secret", "s", "v1"),
        ("HorizontalPodAutoscaler", "h", "autoscaling/v2"),
    ]
    targets.append(("ConfigMap", "c", "v1"))
    upstream.experiment(*(aimed(kind, name, "metadata: {labels: {a: b}}", version) for kind, name, version in targets))
    upstream.trial()
    result = upstream(allowed_kinds=[kind for kind, *_ in targets], concurrency=1)
    names = {
        key: "".join(each["targetRef"]["name"] for each in upstream.status()[key])
        for key in ("patchOperations", "readinessChecks")
    }
    assert names == {"patchOperations": "scah", "readinessChecks": "ashc"}
    assert "".join(action["name"] for action in result.only["actions"]) == "scah"


def test_bad_assignments_fail_their_trial_alone_until_they_are_corrected(lab, shop):
    shop.create(config_map("c"))
    lab.experiment(aimed("ConfigMap", "c", "data: {gc: {{ .Values.gc }} }", "v1"))
    lab.trial(assignments=[ASSIGNED[0], {"name": "cpu", "value": 300}, {"name": "heap", "value": 1}])
    lab.trial("good")
    assert lab(fails=True)["summary"] == {"changed": 1, "unchanged": 0, "waiting": 0, "skipped": 0, "failed": 1}
    assert "duplicated [cpu]; unassigned [gc]; undefined [heap]" in lab.status()["values"]
    assert (lab.status()["phase"], shop.data("c")) == ("Failed", {"gc": "G1"})
    lab.quietly(fails=True)

    shop.edit("tune-007", {"spec": {"assignments": ASSIGNED}}, lab.kind)
    lab()
    assert lab.conditions() == {"patched": "True", "ready": "True"}


def test_a_trial_waits_for_an_experiment_that_comes_later(lab):
    lab.trial()
    assert "Experiment" in lab(fails=True)["msg"]
    lab.experiment()
    lab()
    assert lab.conditions() == {"patched": "True", "ready": "True"}


@pytest.mark.parametrize(
    ("trial", "is_patched"),
    [
        ({"annotations": {"stormforge.io/initializer": " "}}, True),
        ({"annotations": {"stormforge.io/initializer": "setup"}}, False),
        ({"setupTasks": [{"name": "db"}]}, False),
        ({"setupTasks": [{"name": "db"}], "status": {"conditions": [condition("setup-created")]}}, True),
        ({"status": {"conditions": [condition("failed")]}}, False),
        ({"status": {"conditions": [condition("complete")]}, "readinessGates": [{"name": "no kind"}]}, False),
        ({"status": {"conditions": [condition("patched"), condition("ready")]}}, False),
        ({"status": {"conditions": [condition("patched", "False")]}}, True),
    ],
    ids=["blank initializer", "initializer", "setup pending", "setup created", "failed", "complete", "ready", "begun"],
)
def test_trials_that_are_left_alone(upstream, shop, trial, is_patched):
    shop.create(config_map("c"))
    upstream.experiment(aimed("ConfigMap", "c", "data: {k: v}", "v1"))
    upstream.trial(**trial)
    result = upstream() if is_patched else upstream.quietly()
    assert (result.only["outcome"], bool(shop.data("c"))) == ("changed" if is_patched else "skipped", is_patched)


def test_a_trial_that_another_controller_patched_is_only_waited_for(upstream, shop):
    shop.create(config_map("c"))
    upstream.experiment(aimed("ConfigMap", "c", "data: {k: v}", "v1"))
    upstream.trial(status={"conditions": [condition("patched")]})
    upstream()
    upstream.quietly()
    assert (upstream.conditions(), shop.data("c")) == ({"patched": "True", "ready": "True"}, None)


def test_checks_that_are_in_the_status_already_follow_those_of_the_patches(upstream, shop):
    shop.create(config_map("c"))
    upstream.experiment(aimed("ConfigMap", "c", "data: {k: v}", "v1"))
    seeded = {
        "targetRef": {"apiVersion": "v1", "kind": "ConfigMap", "name": "go"},
        "attemptsRemaining": 99,
        "periodSeconds": 9,
    }
    upstream.trial(status={"readinessChecks": [seeded]})
    assert upstream(wait=False).only["outcome"] == "waiting"
    assert [each["targetRef"]["name"] for each in upstream.status()["readinessChecks"]] == ["c", "go"]
    shop.create(config_map("go"))
    upstream()
    assert upstream.conditions()["ready"] == "True"


def test_patches_for_the_trial_job_are_stored_and_reported_and_never_sent(lab, proxy):
    lab.experiment(aimed("Job", "", "spec: {parallelism: {{ .Values.cpu }} }", "batch/v1"))
    lab.trial()
    entry = lab().only
    assert entry["job_patches"] == [{"name": "", "patch": {"spec": {"parallelism": 250}}}]
    assert "not sent" in entry["message"]
    (operation,) = lab.status()["patchOperations"]
    assert (base64.b64decode(operation["data"]), "attemptsRemaining" in operation) == (
        b'{"spec":{"parallelism":250}}',
        False,
    )
    assert ("readinessChecks" in lab.status(), [each for each in proxy.requests if "/jobs" in each.path]) == (False, [])


def test_an_older_trial_does_not_fight_a_newer_one(own, shop):
    shop.create(config_map("c"))
    own.experiment(aimed("ConfigMap", "c", "data: {gc: {{ .Values.gc }} }", "v1"))
    own.trial()
    own()
    own.trial("tune-008", assignments=[ASSIGNED[0], {"name": "gc", "value": "Serial"}])
    own()
    own()
    assert own.quietly().entry("tune-007")["reason"] == "Superseded"
    assert shop.data("c") == {"gc": "Serial"}


def test_our_trial_takes_the_templates_gates_and_is_reverted_by_its_spec(own, shop):
    shop.create(config_map("c"))
    gate = {"kind": "ConfigMap", "name": "go", "failureThreshold": 99}
    own.experiment(aimed("ConfigMap", "c", "data: {k: v}", "v1"), trialTemplate={"spec": {"readinessGates": [gate]}})
    own.trial()
    assert "name=go" in own(wait=False).only["message"]
    shop.edit("tune-007", {"spec": {"state": "reverted"}}, own.kind)
    assert fates(own()) == {"c": "reverted"}
    own.quietly()
    assert shop.data("c") is None


def test_the_ready_condition_follows_what_is_waited_for(own, shop):
    shop.deploy("web")
    own.trial(patches=[aimed("Deployment", "web", image("missing"))])
    own(wait=False)
    first = next(each for each in own.status()["conditions"] if each["type"] == "Ready")
    own(**later(200), fails=True)
    last = next(each for each in own.status()["conditions"] if each["type"] == "Ready")
    assert [(each["status"], each["reason"]) for each in (first, last)] == [
        ("False", "Waiting"),
        ("False", "ReadinessFailureThreshold"),
    ]


class TestTenants:
    @pytest.mark.parametrize(
        "spec",
        [
            {"patches": [{"targetRef": {"kind": "ConfigMap", "name": "c", "namespace": "default"}, "patch": "{}"}]},
            {"patches": [{"targetRef": {"kind": "ConfigMap", "name": "c", "namespaces": ["default"]}, "patch": "{}"}]},
            {"patches": [{"patch": "{kind: ConfigMap, metadata: {name: c, namespace: default}}"}]},
            {"patches": [aimed("Secret", "s", "{}", "v1")]},
            {"patches": [], "readinessGates": [{"kind": "Secret", "name": "s"}]},
            {"experimentRef": {"name": "tune", "namespace": "default"}},
        ],
        ids=["namespace", "namespaces", "named in the body", "kind", "gate", "experiment"],
    )
    def test_a_trial_reaches_only_its_namespace_and_the_allowed_kinds(self, own, proxy, spec):
        own.trial(**spec)
        assert own(fails=True).only["reason"] == "NotPermitted"
        assert [each for each in proxy.requests if "/default/" in each.path or "/secrets" in each.path] == []

    def test_selectors_across_namespaces_stop_at_its_own(self, own, shop, new_namespace, proxy):
        label = {"fleet": shop.namespace}
        shop.cluster.create(config_map("c", new_namespace(label)))
        ref = {"kind": "ConfigMap", "name": "c", "namespaceSelectors": [f"fleet={shop.namespace}"]}
        own.trial(patches=[{"targetRef": ref, "patch": "data: {k: v}"}])
        own()
        assert target_writes(proxy, "configmaps") == []

    def test_an_experiment_in_the_cluster_gains_nothing_from_a_task_that_uses_it(self, own, shop):
        own.experiment(aimed("Secret", "s", "{}", "v1"))
        result = shop.quietly(experiment_ref={"name": "tune"}, assignments={"cpu": 250, "gc": "G1"}, fails=True)
        assert result.only["reason"] == "NotPermitted"

    def test_a_trial_in_the_admin_namespace_reaches_further(self, shop, run):
        shop.create(config_map("c"))
        ref = {"kind": "ConfigMap", "name": "c", "namespace": shop.namespace}
        shop.cluster.create(
            ours("Trial", shop.namespace, "kubeloop-system", {"patches": [{"targetRef": ref, "patch": "data: {k: v}"}]})
        )
        run(MODULE, from_cluster={"namespaces": ["kubeloop-system"], "name": shop.namespace})
        shop.cluster.delete("Trial", "kubeloop-system", shop.namespace)
        assert shop.data("c") == {"k": "v"}


def test_trials_read_their_reverse_patches_side_by_side(run, cluster, proxy, namespace):
    both_ask, waits = threading.Barrier(2, timeout=20), []
    for name in ("web", "api"):
        cluster.create(deployment(name, namespace))
        cluster.create(ours("Trial", name, namespace, {"patches": [aimed("Deployment", name, image(2))]}))

    def meet(request, forward):
        waits.append(both_ask.wait())
        return forward()

    proxy.on(lambda request: request.method == "GET" and "/secrets/" in request.path, meet, times=2)
    run(MODULE, from_cluster={"namespaces": [namespace]})
    assert sorted(waits) == [0, 1]
