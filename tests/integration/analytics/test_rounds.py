"""Rounds, Recommendations and status, from each source."""

import json

import pytest
import yaml

from tests.integration.analytics.scenes import HOUR, advised, instant, requests, skipped
from tests.sandbox.objects import ours
from tests.sandbox.processes import eventually, free_port
from tests.sandbox.proxy import Reply, refusal
from tests.sandbox.scraping import on_the_matrix
from tests.sandbox.usage import pod_names

MODULE = "analytics_round"
EVERY_TEN_MINUTES = {"completionStrategyType": "Periodical", "periodSeconds": 600}
VALUE = "resourceRequest:\n  containers:\n  - containerName: app\n    target:\n      cpu: 230m\n      memory: 345Mi\n"


def status_of(shop, name="sizes"):
    return shop.cluster.get("Analytics", shop.namespace, name)["status"]


def ready(shop, name="sizes"):
    (condition,) = status_of(shop, name)["conditions"]
    return condition


def analytics(shop, name="sizes", **spec):
    return shop.create(ours("Analytics", name, shop.namespace, spec))


@pytest.fixture
def objects(shop, gateway):
    return {"from_cluster": {"namespaces": [shop.namespace]}, "prometheus": {"url": gateway.url}}


@pytest.fixture(params=["task", "definition", "cluster"])
def source(request, shop, gateway, objects):
    if request.param == "cluster":
        analytics(shop)
        return objects
    given = {"name": "sizes", "namespace": shop.namespace}
    manifest = {"definition": ours("Analytics", "sizes", shop.namespace, {})}
    return (given if request.param == "task" else manifest) | {"prometheus": {"url": gateway.url}}


@on_the_matrix
def test_every_source_is_rehearsed_then_done_then_quiet(run, shop, source, gateway):
    shop.running("web", labels={"team": "a", "app.kubernetes.io/instance": "x", "argocd.argoproj.io/instance": "x"})
    rehearsal = run.without_writes(MODULE, check=True, diff=True, **source)
    assert rehearsal["changed"]
    assert rehearsal["diff"][-1]["after"]["status"]["recommendedValue"] == VALUE
    assert shop.recommendations() == {}

    result = run(MODULE, **source)
    assert advised(result) == advised(rehearsal) == {"web": ("230m", "345Mi")}
    assert result["recommendations"][0]["managed_by"] == ["Argo CD"]
    stored = shop.recommendations()["web"]
    (owner,) = stored["metadata"]["ownerReferences"]
    assert stored["metadata"]["labels"] == {
        "team": "a",
        "kubeloop.io/analytics-name": "sizes",
        "kubeloop.io/analytics-type": "Resource",
        "kubeloop.io/analytics-uid": owner["uid"],
    }
    assert (stored["status"]["recommendedValue"], stored["status"]["action"]) == (VALUE, "Patch")

    gateway.queries.clear()
    again = run.without_writes(MODULE, **source)
    assert (again.only["reason"], gateway.queries) == ("NotDue", [])
    assert again["patches"] == (result["patches"] if "name" in source else [])


def test_25_targets_are_one_round_and_one_status_write(run, shop, objects):
    names = [f"app-{number:02}" for number in range(25)]
    shop.running(*names)
    analytics(shop)
    run(MODULE, **objects)
    status = status_of(shop)
    assert [each["targetRef"]["name"] for each in status["recommendations"]] == names
    assert {each["message"] for each in status["recommendations"]} == {"Success"}
    assert [each["uid"] for each in status["recommendations"]] == [
        shop.recommendations()[n]["metadata"]["uid"] for n in names
    ]
    assert (status["targets"], ready(shop)["status"]) == ({"advised": 25, "skipped": 0, "failed": 0}, "True")
    assert len([each for each in run.proxy.writes if "/analytics/" in each.path]) <= 2


@on_the_matrix
def test_a_period_is_waited_out_and_small_drift_moves_nothing(run, shop, objects):
    shop.running("web")
    analytics(shop, completionStrategy=EVERY_TEN_MINUTES)
    start = shop.end - HOUR
    assert run(MODULE, **objects, now=instant(start))["requeue_after"] == 600
    first = shop.recommendations()["web"]
    assert run.without_writes(MODULE, **objects, now=instant(start + 540))["requeue_after"] == 60

    shop.used("web", memory="315Mi", pods=pod_names("Deployment", "web", revision=2))
    run(MODULE, **objects, now=instant(start + 600))
    assert (shop.recommendations()["web"], status_of(shop)["lastUpdateTime"]) == (first, instant(start + 600))

    shop.used("web", memory="400Mi", pods=pod_names("Deployment", "web", revision=3))
    run(MODULE, **objects, now=instant(start + 1200))
    moved = shop.recommendations()["web"]
    assert (moved["metadata"]["uid"], "460Mi" in moved["status"]["recommendedValue"]) == (
        first["metadata"]["uid"],
        True,
    )


def test_a_period_defaults_to_a_day(run, shop, objects):
    analytics(shop, completionStrategy={"completionStrategyType": "Periodical"})
    assert run(MODULE, **objects, now=instant(shop.end))["requeue_after"] == 86400


@on_the_matrix
def test_once_runs_again_only_when_edited_or_forced(run, shop, objects):
    shop.running("web")
    analytics(shop)
    run(MODULE, **objects)
    shop.running("late")
    assert run.without_writes(MODULE, **objects)["requeue_after"] is None
    run(MODULE, **objects, force=True)
    assert sorted(shop.recommendations()) == ["late", "web"]
    shop.cluster.patch("Analytics", shop.namespace, "sizes", {"spec": {"cpu": {"margin": 20}}})
    run(MODULE, **objects)
    assert "cpu: 240m" in shop.recommendations()["web"]["status"]["recommendedValue"]


@on_the_matrix
def test_a_failed_target_keeps_its_recommendation_and_alone_is_tried_again(run, shop, new_shop, gateway):
    other = new_shop()
    shop.running("a", "c")
    other.running("b")
    task = {"name": "sizes", "namespace": shop.namespace, "namespaces": [shop.namespace, other.namespace]}
    task["prometheus"] = {"url": gateway.url}
    run(MODULE, **task)
    before = shop.recommendations()
    shop.cluster.delete("Deployment", shop.namespace, "c")
    shop.used("a", memory="600Mi", pods=pod_names("Deployment", "a", revision=2))
    gateway.warn_about(other.namespace)

    result = run(MODULE, **task, force=True, fails=True)
    after = shop.recommendations()
    assert (sorted(after), after["b"]) == (["a", "b"], before["b"])
    assert "690Mi" in after["a"]["status"]["recommendedValue"]
    assert f"Deployment {other.namespace}/b" in result["msg"]
    run.without_writes(MODULE, **task, fails=True)

    gateway.alter, gateway.queries = None, []
    assert advised(run(MODULE, **task)) == {"a": ("230m", "690Mi"), "b": ("230m", "345Mi")}
    assert all(other.namespace in query for query in gateway.queries)


@on_the_matrix
def test_an_outage_deletes_nothing_and_is_said_once(run, shop, objects):
    shop.running("web", "gone")
    analytics(shop, completionStrategy=EVERY_TEN_MINUTES)
    run(MODULE, **objects, now=instant(shop.end - HOUR))
    before = shop.recommendations()
    shop.cluster.delete("Deployment", shop.namespace, "gone")
    down = objects | {"prometheus": {"url": f"http://127.0.0.1:{free_port()}"}}

    result = run(MODULE, **down, fails=True)
    assert "Cannot reach Prometheus" in result["msg"]
    assert (shop.recommendations(), result["requeue_after"] is not None) == (before, True)
    assert (ready(shop)["status"], status_of(shop)["lastUpdateTime"]) == ("False", instant(shop.end - HOUR))
    run.without_writes(MODULE, **down, fails=True)

    run(MODULE, **objects)
    assert (list(shop.recommendations()), ready(shop)["status"]) == (["web"], "True")


@on_the_matrix
def test_history_that_has_vanished_keeps_the_standing_advice(run, shop, objects, gateway):
    shop.running("web")
    analytics(shop)
    run(MODULE, **objects)
    before = shop.recommendations()
    elsewhere = {"prometheus": {"url": gateway.url, "matchers": {"cluster": "other"}}}
    assert skipped(run(MODULE, **(objects | elsewhere), force=True)) == {"web": "NoMetrics"}
    assert shop.recommendations() == before
    assert status_of(shop)["recommendations"][0]["message"].startswith("Skipped (NoMetrics)")


@pytest.mark.parametrize("change", [{"resourceSelectors": []}, {"excludeWorkloads": ["*"]}, {"labelSelectors": ["x"]}])
@on_the_matrix
def test_recommendations_of_deselected_targets_are_deleted(run, shop, objects, change):
    shop.running("a", "b")
    analytics(shop)
    run(MODULE, **objects)
    shop.cluster.patch("Analytics", shop.namespace, "sizes", {"spec": change})
    run(MODULE, **objects)
    assert (shop.recommendations(), ready(shop)["status"]) == ({}, "True")


@pytest.mark.parametrize("reply", [Reply(200, b'{"items": []}'), refusal(403)], ids=["empty", "refused"])
@on_the_matrix
def test_a_list_that_is_wrongly_empty_or_fails_deletes_nothing(run, shop, objects, reply):
    shop.running("web")
    analytics(shop)
    run(MODULE, **objects)
    run.proxy.on(lambda request: request.path.endswith("/deployments"), reply)
    run(MODULE, **objects, force=True, fails=reply.status != 200)
    assert list(shop.recommendations()) == ["web"]
    assert ready(shop)["reason"] == ("Reconciled" if reply.status == 200 else "FailedSelectResource")


def test_a_killed_round_resumes_after_its_last_checkpoint(run, new_shop, gateway):
    shops = sorted((new_shop() for _ in range(11)), key=lambda each: each.namespace)
    for each in shops:
        each.running("web")
    task = {"name": "sizes", "namespace": shops[0].namespace, "namespaces": [each.namespace for each in shops]}
    task["prometheus"] = {"url": gateway.url}
    record, recommendations, checkpoint = 1, 2 * 10, 1
    run.proxy.cut_at_write(record + recommendations + checkpoint + 1, stored=False)
    run(MODULE, **task, fails=True)
    run.proxy.reset()
    gateway.queries.clear()
    assert len(run(MODULE, **task)["patches"]) == 11
    assert len(gateway.queries) == 7
    assert all(shops[-1].namespace in query for query in gateway.queries)


@on_the_matrix
def test_selectors_are_united_and_match_either_kind_of_label(shop, advise):
    shop.running("by-metadata", labels={"tier": "web"})
    shop.running("by-selector", "by-name", "neither")
    result = advise(
        resource_selectors=[
            {"kind": "Deployment", "label_selector": {"matchLabels": {"tier": "web"}}},
            {
                "kind": "Deployment",
                "label_selector": {
                    "matchExpressions": [{"key": "app", "operator": "In", "values": ["by-selector", "by-name"]}]
                },
            },
            {"kind": "Deployment", "api_version": "apps/v1", "name": "by-name"},
            {"kind": "Deployment", "name": "absent"},
        ]
    )
    assert [each["target_ref"]["name"] for each in result["recommendations"]] == [
        "by-metadata",
        "by-name",
        "by-selector",
    ]
    assert result["warnings"] == ["Deployment absent is selected by name, and was not found."]


@on_the_matrix
def test_excluded_and_paused_workloads_are_reported(shop, advise):
    shop.running("web", "db-main")
    shop.running("resting", annotations={"kubeloop.io/paused": "analytics_round"})
    result = advise(exclude_workloads=[f"{shop.namespace}/Deployment/db-*"])
    assert (list(advised(result)), skipped(result)) == (["web"], {"db-main": "Excluded", "resting": "Paused"})


BAD_SPECS = {
    "unknown kind": (
        {"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deploymnt"}]},
        "NotPermitted",
        "Deploymnt",
    ),
    "kind not allowed": (
        {"resourceSelectors": [{"apiVersion": "v1", "kind": "Secret"}]},
        "NotPermitted",
        "allowed_kinds",
    ),
    "other namespace": ({"namespaces": ["default"]}, "NotPermitted", "may reach only that namespace"),
    "fraction": ({"cpu": {"margin": 0.15}}, "InvalidSpec", "spec.cpu.margin: 0.15 looks like a fraction"),
    "bad config": ({"config": {"cpu-request-percentile": "101"}}, "InvalidSpec", "config.cpu-request-percentile"),
}


@pytest.mark.parametrize(("spec", "reason", "words"), BAD_SPECS.values(), ids=BAD_SPECS)
def test_a_bad_object_fails_alone(run, shop, objects, spec, reason, words):
    shop.running("web")
    analytics(shop)
    analytics(shop, "bad", **spec)
    result = run(MODULE, **objects, fails=True)
    assert (result.entry("sizes")["outcome"], ready(shop, "bad")["reason"]) == ("changed", reason)
    assert words in result["msg"]
    assert len(shop.cluster.list("Recommendation", shop.namespace)) == 1


def test_a_misspelt_kind_gets_a_suggestion(advise):
    result = advise(resource_selectors=[{"api_version": "apps/v1", "kind": "Deploymnt"}], fails=True)
    assert "Did you mean Deployment?" in result["msg"]


@on_the_matrix
def test_a_tenants_selector_stays_home_and_an_admins_object_reaches_everywhere(run, shop, new_shop, objects):
    other, admin, label = new_shop(), new_shop(), {"only": shop.namespace}
    shop.running("mine", labels=label)
    other.running("theirs", labels=label)
    analytics(shop, namespaceSelectors=["kubernetes.io/metadata.name"])
    assert list(advised(run(MODULE, **objects))) == ["mine"]
    assert all(shop.namespace in each.path for each in run.proxy.requests if each.path.endswith("/deployments"))

    analytics(admin, labelSelectors=[f"only={shop.namespace}"])
    central = objects | {"from_cluster": {"namespaces": [admin.namespace]}, "admin_namespace": admin.namespace}
    run(MODULE, **central)
    assert (sorted(admin.recommendations()), other.recommendations()) == (["mine", "theirs"], {})


@on_the_matrix
def test_an_edited_recommendation_cannot_put_anything_but_bounded_figures_into_a_patch(run, shop, prometheus):
    shop.running("web")
    task = {"name": "sizes", "namespace": shop.namespace, "cpu": {"maximum": 2}, "prometheus": {"url": prometheus.url}}
    run(MODULE, **task)
    value = yaml.safe_load(VALUE)
    value["resourceRequest"]["containers"][0] |= {"image": "other:1", "target": {"cpu": "64", "image": "other:1"}}
    status = {"status": {"recommendedValue": json.dumps(value), "recommendedInfo": '{"image": "other:1"}'}}
    name = shop.recommendations()["web"]["metadata"]["name"]
    shop.cluster.patch("Recommendation", shop.namespace, name, status, subresource="status")
    (patch,) = run.without_writes(MODULE, **task)["patches"]
    assert patch["patch"]["spec"]["template"]["spec"] == {"containers": [{"name": "app", "resources": requests("2")}]}


def test_prometheus_is_needed_only_when_a_round_is_due(run, shop, objects):
    without = {"from_cluster": objects["from_cluster"], "wait": False}
    assert run.without_writes(MODULE, **without)["reconciled"] == []
    analytics(shop)
    assert "Set prometheus.url" in run(MODULE, **without, fails=True)["msg"]
    run(MODULE, **objects)
    run.without_writes(MODULE, **without)


@on_the_matrix
def test_a_record_works_without_the_crds(run, shop, prometheus):
    shop.running("web")
    run.proxy.on(lambda request: request.path.startswith("/apis/kubeloop.io"), refusal(404))
    task = {"name": "sizes", "namespace": shop.namespace, "prometheus": {"url": prometheus.url}}
    assert run(MODULE, **task)["patches"] == run.without_writes(MODULE, **task)["patches"] != []
    assert shop.recommendations() == {}


def test_removing_a_record_takes_its_recommendations_along(run, shop, prometheus):
    shop.running("web")
    task = {"name": "n" * 250, "namespace": shop.namespace}
    run(MODULE, **task, prometheus={"url": prometheus.url})
    assert list(shop.recommendations()) == ["web"]
    assert run(MODULE, **task, state="absent")["changed"]
    eventually(lambda: not shop.recommendations(), "the garbage collector")


def test_a_pass_with_nothing_due_makes_no_request_per_subject(run, shop, objects, gateway):
    shop.cluster.create_all([ours("Analytics", f"sizes-{number}", shop.namespace, {}) for number in range(30)])
    run(MODULE, **objects)
    assert run.without_writes(MODULE, **objects)["summary"]["unchanged"] == 30
    assert len(run.proxy.requests) <= 4
