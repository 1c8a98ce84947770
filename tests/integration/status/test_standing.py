"""The status of what the real modules have stored."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.integration.idling.environment import STAND_IN_CRDS
from tests.integration.patching.scenes import image, later, patch
from tests.integration.searching.scenes import Lab, Passes, is_measuring, levels
from tests.sandbox.names import unique_name
from tests.sandbox.objects import config_map, deployment, job_template, manifest, ours
from tests.sandbox.processes import eventually
from tests.sandbox.proxy import refusal
from tests.sandbox.usage import write_usage

HOURLY = {"schedule": "@every 1h", "template": config_map("copy") | {"metadata": {}}}
PAUSED = {"metadata": {"annotations": {"kubeloop.io/paused": "cron_anything"}}}
REQUESTS = {"requests": {"cpu": "500m", "memory": "1Gi"}}


def hours_from_now(start, end):
    start, end = (datetime.now(UTC) + timedelta(hours=each) for each in (start, end))
    return f"Mon-Sun {start:%H:%M}-{end:%H:%M} UTC"


def test_a_schedule_from_its_creation_to_a_loop_that_has_stopped(run, look, cluster, namespace):
    cluster.create(ours("CronAnything", "backup", namespace, HOURLY))
    new = look()
    assert (new.standing("schedules"), new["verdict"]) == (("waiting", "Pending"), "unknown")
    assert look(20).standing("schedules") == ("overdue", "PassOverdue")

    run("cron_anything", from_cluster={"namespaces": [namespace]})
    fresh, stored = look(), cluster.get("CronAnything", namespace, "backup")["status"]
    assert (fresh["verdict"], fresh["loop"]["state"], fresh["unknown"]) == ("well", "alive", [])
    assert [(each["name"], each["at"]) for each in fresh["next"]] == [("backup", stored["nextScheduleTime"])]
    quiet = look(30)
    assert (quiet["verdict"], quiet["loop"]["state"], quiet.line("schedules")["health"]) == (
        "unknown",
        "unknown",
        "well",
    )
    stopped = look(80)
    assert (stopped["verdict"], stopped["loop"]["state"], stopped["next"]) == ("trouble", "stalled", [])
    assert look(80, late_after="1h").line("schedules")["health"] == "waiting"

    cluster.patch("CronAnything", namespace, "backup", {"spec": {"schedule": "@every 2h"}})
    assert "take up its spec" in look(20).line("schedules")["message"]
    cluster.patch("Namespace", None, namespace, PAUSED)
    paused = look(80)
    assert (paused.standing("schedules"), paused["loop"]["state"]) == (("paused", "Paused"), "unknown")
    assert paused.line("schedules")["details"]["next_slot"] is None


def test_a_subject_that_fails_in_each_pass_does_not_blame_the_loop(run, look, cluster, namespace):
    cluster.create(ours("CronAnything", "backup", namespace, HOURLY))
    run("cron_anything", from_cluster={"namespaces": [namespace]})
    run("cron_anything", from_cluster={"namespaces": [namespace]}, allowed_kinds=["Job"], fails=True)
    found = look(80)
    assert (found.line("schedules")["health"], found["loop"]["state"]) == ("failed", "unknown")
    assert "ConfigMap" in found.line("schedules")["message"]


@pytest.mark.parametrize("home", ["admin", "namespace"])
def test_a_receipt_proves_a_quiet_pass_and_needs_no_right(run, look, proxy, request, home):
    run("pass_receipt", ticket="abc", receipt_namespace=request.getfixturevalue(home), wait_timeout=None)
    assert (look()["verdict"], look(20)["loop"]["state"]) == ("well", "stalled")
    proxy.on(lambda request: request.path.endswith("/events"), refusal(403))
    refused = look()
    assert (refused["loop"], refused["unknown"]) == ({"state": "unknown", "evidence": []}, [])


def test_records_and_one_that_is_damaged(run, look, cluster, namespace):
    for name in ("good", "spoilt"):
        run("cron_anything", name=name, namespace=namespace, **HOURLY)
    (spoilt,) = (name for name in cluster.names("ConfigMap", namespace, "kubeloop.io/record") if "spoilt" in name)
    cluster.patch("ConfigMap", namespace, spoilt, {"data": {"status": "{", "subject": None}})
    cluster.create(config_map("of-another-kind", namespace, labels={"kubeloop.io/record": "webhook"}))
    said = [(each["name"], each["source"], each["health"], each["reason"]) for each in look(80)["subjects"]]
    assert said == [(spoilt, "record", "failed", "UnreadableRecord"), ("good", "record", "overdue", "PassOverdue")]


@pytest.mark.slow
def test_a_backup_that_has_failed(run, look, cluster, namespace):
    backup = {"name": "backup", "namespace": namespace, "schedule": "@every 1h", "template": job_template("job:fail")}
    run("cron_anything", **backup, run_now="first")
    eventually(lambda: run("cron_anything", **backup, run_now="first").only["reason"] == "ChildFailed")
    assert look().standing("schedules") == ("failed", "ChildFailed")
    stopped = look(80)
    assert (len(look()["next"]), stopped["next"], stopped.line("schedules")["health"]) == (1, [], "failed")


@pytest.mark.slow
@pytest.mark.upstream_crds
def test_an_upstream_object_counts_once_we_have_reconciled_it(run, look, cluster, namespace, el_carro_crd):
    api_version = "oracle.db.anthosapis.com/v1alpha1"
    cluster.create(manifest(api_version, "CronAnything", "backup", namespace, spec=HOURLY))
    assert look(80)["subjects"] == []
    run("cron_anything", from_cluster={"api_version": api_version, "namespaces": [namespace]})
    assert (look().line("schedules")["health"], look(80).line("schedules")["health"]) == ("well", "overdue")
    assert look(80, exclude_groups=["oracle.db.anthosapis.com"])["subjects"] == []


@pytest.mark.slow
@pytest.mark.upstream_crds
def test_stormforges_trial_cranes_analytics_and_a_sleep_info(
    run, look, cluster, namespace, prometheus, stormforge, crane_crds
):
    cluster.install_crds(*STAND_IN_CRDS)
    forge, crane, green = "optimize.stormforge.io/v1beta2", "analysis.crane.io/v1alpha1", "kube-green.com/v1alpha1"
    change = {
        "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "patch": json.dumps(image("unready")),
    }
    search = {"parameters": [], "metrics": [], "patches": [change]}
    sizes = {"type": "Resource", "resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment"}]}
    sleep_at, wake_at = (f"{datetime.now(UTC) + timedelta(hours=each):%H:%M}" for each in (-1, 3))
    hours = {"weekdays": "*", "sleepAt": sleep_at, "wakeUpAt": wake_at}
    cluster.create(deployment("web", namespace, resources=REQUESTS))
    cluster.create(manifest(crane, "Analytics", "sizes", namespace, spec=sizes))
    cluster.create(manifest(green, "SleepInfo", "nights", namespace, spec=hours))
    cluster.create(manifest(forge, "Experiment", "tune", namespace, spec=search))
    cluster.create(manifest(forge, "Trial", "first", namespace, {"stormforge.io/experiment": "tune"}, spec={}))
    write_usage(prometheus, namespace, "web", cpu="100m", memory="200Mi")

    def source(api_version):
        return {"from_cluster": {"api_version": api_version, "namespaces": [namespace]}}

    run("analytics_round", **source(crane), prometheus={"url": prometheus.url})
    run("patch_apply", **source(forge), wait=False)
    assert look().line("rollouts")["details"]["targets"] == {"waiting": 1}
    run("patch_apply", **source(forge), **later(3600), fails=True)
    run("idle_namespace", **source(green))
    found = look()
    assert {each["part"]: (each["group"], each["health"]) for each in found["subjects"]} == {
        "sleep": ("", "well"),
        "policies": ("kube-green.com", "well"),
        "rollouts": ("optimize.stormforge.io", "failed"),
        "analytics": ("analysis.crane.io", "well"),
        "advice": ("analysis.crane.io", "well"),
    }
    assert found.line("sleep")["details"]["policy"] == f"{namespace}/SleepInfo/nights"


def test_a_change_that_nothing_has_proved_is_not_green(run, look, cluster, namespace):
    cluster.create(deployment("web", namespace, 0))
    change = {"targetRef": {"kind": "Deployment", "name": "web"}, "patch": image("2")}
    cluster.create(ours("Trial", "release", namespace, {"patches": [change]}))
    run("patch_apply", from_cluster={"namespaces": [namespace]})
    assert (look().standing("rollouts"), look()["verdict"]) == (("unknown", "Unproved"), "unknown")


def test_a_namespace_that_is_to_sleep_sleeps_and_is_to_wake(run, look, cluster, namespace, admin, proxy):
    policy = {"namespaces": [namespace], "downtime": hours_from_now(1, 5)}
    cluster.create(ours("IdlePolicy", "nights", admin, policy))
    reconcile = {"from_cluster": {"namespaces": [admin, namespace]}, "admin_namespace": admin}
    awake = look().line("sleep")
    assert (awake["details"]["state"], awake["next"]["action"]) == ("awake", "put it to sleep")
    assert awake["details"]["policy"] == f"{admin}/nights"
    assert [
        each for each in proxy.requests if each.path.endswith("deployments") and "labelSelector" not in each.query
    ] == []
    assert look(90).line("sleep")["health"] == "well"  # there is nothing to idle
    cluster.create(deployment("web", namespace, 2, resources=REQUESTS))
    assert look(90).standing("sleep") == ("overdue", "PassOverdue")

    run("idle_namespace", **reconcile, **later(90 * 60))
    asleep = look(210)
    assert asleep.standing("sleep") == ("well", "Downtime")
    assert asleep.line("sleep")["next"]["action"] == "wake it"
    assert asleep["savings"] == pytest.approx({"cores": 1, "gib": 2, "core_hours": 2, "gib_hours": 4}, abs=0.1)
    assert "wake it" in look(330).line("sleep")["message"]
    cluster.patch("IdlePolicy", admin, "nights", {"metadata": {"annotations": {"kubeloop.io/paused": "true"}}})
    assert look(330).standing("sleep") == ("paused", "Paused")
    assert look(210).line("sleep")["details"]["until"] is None


@pytest.mark.parametrize(
    ("kind", "label"),
    [("Namespace", {"idling.amazee.io/unidle": "true"}), ("Deployment", {"kubeloop.io/request": "wake"})],
)
def test_a_label_that_no_pass_has_served(run, look, cluster, namespace, kind, label):
    cluster.create(deployment("web", namespace))
    run("idle_namespace", namespaces=[namespace], state="idled")
    assert look(20).standing("sleep") == ("well", "ForceIdled")
    address = (None, namespace) if kind == "Namespace" else (namespace, "web")
    cluster.patch(kind, *address, {"metadata": {"labels": label}})
    assert look(late_after="10m").line("sleep")["health"] == "waiting"
    assert f"serve the label {next(iter(label))}" in look(20).line("sleep")["message"]


@pytest.mark.parametrize("source", ["object", "record"])
def test_a_rollout_that_waits_and_then_is_left(run, look, cluster, namespace, source):
    cluster.create(deployment("web", namespace))
    if source == "object":
        change = {"targetRef": {"kind": "Deployment", "name": "web"}, "patch": image("unready")}
        cluster.create(ours("Trial", "release", namespace, {"patches": [change]}))
        release = {"from_cluster": {"namespaces": [namespace]}}
    else:
        release = {"name": "release", "namespace": namespace, "patches": [patch("web", image("unready"))]}
    run("patch_apply", **release, wait=False)
    under_way = look().line("rollouts")
    assert (under_way["health"], under_way["source"], under_way["details"]["targets"]) == (
        "waiting",
        source,
        {"waiting": 1},
    )
    assert under_way["next"]["action"] == f"roll back Deployment {namespace}/web, unless it is ready"
    assert "a pass was to roll back" in look(20).line("rollouts")["message"]

    claim = json.loads(cluster.get("Deployment", namespace, "web")["metadata"]["annotations"]["kubeloop.io/claim"])
    expired = {"kubeloop.io/claim": json.dumps(claim | {"expires": later(-3600)["now"]})}
    cluster.patch("Deployment", namespace, "web", {"metadata": {"annotations": expired}})
    left = look(25 * 60)
    assert (left.line("rollouts")["health"], left["loop"]["state"]) == ("overdue", "stalled")
    assert f"carry on with Deployment {namespace}/web" in left.line("rollouts")["message"]
    if source == "object":
        cluster.delete("Trial", namespace, "release")
        assert (look(25 * 60).line("loop")["name"], look(25 * 60)["verdict"]) == ("web", "trouble")


@pytest.mark.slow
def test_a_failed_rollout_of_a_secret_shows_none_of_its_data(run, look, cluster, namespace):
    cluster.create_all(
        [deployment("web", namespace), manifest("v1", "Secret", "db", namespace, stringData={"a": "old"})]
    )
    changes = [patch("db", {"stringData": {"a": "hunter2"}}, "Secret"), patch("web", image("unready"))]
    release = {"name": "release", "namespace": namespace, "patches": changes}
    run("patch_apply", **release, wait=False)
    run("patch_apply", **release, **later(3600), fails=True)
    found = look()
    assert (found["verdict"], found.line("rollouts")["health"]) == ("trouble", "failed")
    assert "retry" in found.line("rollouts")["remedy"]
    assert not any(text in json.dumps(found) for text in ("hunter2", "aHVudGVyMg"))


@pytest.mark.slow
def test_a_pending_restart(run, look, new_database):
    run("parameter_sync", **new_database().options({"back_log": 77}))
    found = look().line("parameters")
    assert (found["health"], found["reason"]) == ("waiting", "PendingRestart")
    assert [(each["pod"], each["parameters"]) for each in found["details"]["pending_restart"]] == [
        ("orders-0", ["back_log"])
    ]


@pytest.mark.slow
def test_advice_and_the_next_round(run, look, cluster, prometheus, namespace):
    cluster.create(deployment("web", namespace, resources=REQUESTS))
    write_usage(prometheus, namespace, "web", cpu="100m", memory="200Mi")
    rounds = {"completionStrategyType": "Periodical", "periodSeconds": 3600}
    spec = {"resourceSelectors": [{"kind": "Deployment"}], "completionStrategy": rounds}
    cluster.create(ours("Analytics", "sizes", namespace, spec))
    run("analytics_round", from_cluster={"namespaces": [namespace]}, prometheus={"url": prometheus.url})
    found = look()
    assert (found.line("analytics")["details"]["advised"], found.line("advice")["details"]["target"]["name"]) == (
        1,
        "web",
    )
    assert found.line("advice")["message"] == cluster.list("Recommendation", namespace)[0]["status"]["description"]
    assert look(80).line("analytics")["health"] == "overdue"


@pytest.mark.slow
def test_a_search_from_its_first_trial_to_its_winner(proxy, look, cluster, namespace):
    lab = Lab(cluster, Passes(proxy), namespace, "cluster").declare(levels())
    cluster.create(ours("Experiment", "only-patches", namespace, {"patches": levels()["patches"]}))
    lab.search(until=is_measuring)
    assert look().standing("experiments") == ("waiting", "Measuring")
    lab.search()
    found = look().line("experiments")
    assert (found["health"], found["details"]["trials"], found["details"]["budget"]) == ("well", 2, 2)
    assert found["details"]["winner"] == {"level": "3"}


def test_a_viewer_of_one_namespace_is_told_what_is_hidden(run, look, cluster, namespace, admin, proxy):
    name, rbac = unique_name("viewer"), "rbac.authorization.k8s.io"
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": name}],
    }
    cluster.create(manifest("v1", "ServiceAccount", name, namespace))
    cluster.create(manifest(f"{rbac}/v1", "RoleBinding", name, namespace, **binding))
    cluster.wait_until_allowed(f"system:serviceaccount:{namespace}:{name}", "list", "configmaps", namespace)
    run("cron_anything", name="backup", namespace=namespace, **HOURLY)

    found = look(api_key=cluster.token_of(namespace, name))
    assert (found["verdict"], found.line("schedules")["health"]) == ("unknown", "well")
    (hidden,) = found["unknown"]
    assert (hidden["cause"], "loop" in hidden["parts"], admin in hidden["message"]) == ("forbidden", True, True)
    assert [each for each in proxy.requests if "limit" in each.query and "/namespaces/" not in each.path] == []
    everywhere = look(api_key=cluster.token_of(namespace, name), namespaces=None)
    assert (everywhere["verdict"], everywhere["subjects"]) == ("unknown", [])
    assert "Name your namespaces" in everywhere["unknown"][0]["message"]


def test_a_list_that_fails_and_a_misspelt_namespace_are_never_well(run, look, namespace, proxy):
    run("cron_anything", name="backup", namespace=namespace, **HOURLY)
    misspelt = look(namespaces=[namespace, "no-such-namespace"])
    assert (misspelt["verdict"], misspelt["unknown"][0]["cause"]) == ("unknown", "no_namespace")
    proxy.on(lambda request: request.path.endswith("/trials"), refusal(400))
    broken = look()
    assert (broken["verdict"], broken["unknown"][0]["parts"]) == ("unknown", ["rollouts"])
