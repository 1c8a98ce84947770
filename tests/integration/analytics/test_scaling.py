"""Replicas and HPA advice, from sums that the real Prometheus works out."""

import pytest
import yaml

from tests.integration.analytics.scenes import DAY, HOUR, by_name, hpa, instant, requests, skipped
from tests.sandbox.objects import ours
from tests.sandbox.scraping import on_every_server, on_the_matrix
from tests.sandbox.usage import pod_names, write_state

AT_ONCE = {"pod_min_ready_seconds": 0}


@pytest.fixture
def serving(shop):
    def add(name, cpu, memory="100Gi"):
        shop.add(name, resources=requests(cpu, memory), replicas=1)
        shop.cluster.wait_until_ready("Deployment", shop.namespace, name)

    return add


def replicas(result):
    return {name: each["replicas"]["recommended"] for name, each in by_name(result["recommendations"]).items()}


@on_every_server
def test_cranes_percentile_is_worked_out_on_the_server(shop, advise, serving, gateway):
    totals = {"ramp": [tenths / 10 for tenths in range(1, 101)], "outlier": [*range(1, 10), 20], "flat": [2.1] * 50}
    for name, request in (("ramp", "500m"), ("outlier", "1"), ("flat", "600m")):
        serving(name, request)
        # The first sample of a counter gives no rate.
        shop.used(name, [0, *totals[name]], interval=60, days=(len(totals[name]) + 1) / 1440)
    result = advise(
        type="Replicas", replicas=AT_ONCE, min_history="5m", now=instant(shop.end), prometheus={"url": gateway.url}
    )
    assert replicas(result) == {"ramp": 38, "outlier": 29, "flat": 7}
    assert len(gateway.queries) == 7
    assert (
        by_name(result["patches"])["flat"].items()
        >= {"patch": {"spec": {"replicas": 7}}, "expect": {"spec": {"replicas": 1}}}.items()
    )


@on_the_matrix
def test_memory_counts_and_series_scraped_twice_count_once(shop, advise, serving):
    serving("cache", "500m", "1Gi")
    for scraper in ("kubelet", "cadvisor"):
        shop.used("cache", "200m", "3Gi", pods=2, labels={"job": scraper})
    assert replicas(advise(type="Replicas", replicas=AT_ONCE)) == {"cache": 12}


@on_the_matrix
def test_workloads_whose_pod_names_begin_alike_are_summed_apart(shop, advise, serving, prometheus):
    for cores, name in enumerate(("api", "api-worker", "web", "odd"), start=1):
        serving(name, "1")
        shop.used(name, str(cores))
    shop.used("odd", "10", pods=["web-adopted"])
    owner = {"owner_kind": "ReplicaSet", "owner_name": "odd-5c8d7f9b6"}
    write_state(prometheus, "kube_pod_owner", shop.namespace, pod="web-adopted", **owner)
    assert replicas(advise(type="Replicas", replicas=AT_ONCE)) == {"api": 2, "api-worker": 4, "web": 6, "odd": 28}


@on_the_matrix
def test_nights_without_pods_do_not_lower_the_count(shop, advise, serving):
    serving("dev", "1")
    for day in range(7):
        shop.used("dev", "2", pods=pod_names("Deployment", "dev", revision=day), days=1 / 6, end=shop.end - day * DAY)
    assert replicas(advise(type="Replicas", replicas=AT_ONCE | {"cpu_percentile": 50})) == {"dev": 4}


@on_the_matrix
def test_the_replicas_of_an_autoscaled_workload_get_no_patch(shop, advise, serving):
    serving("web", "100m")
    shop.used("web")
    shop.create(hpa("web"))
    result = advise(type="Replicas", replicas=AT_ONCE)
    assert (replicas(result), result["patches"]) == ({"web": 4}, [])
    assert result["recommendations"][0]["managed_by"] == ["HPA web"]


@on_the_matrix
def test_an_autoscaler_is_advised_where_load_is_high_and_swings(run, shop, serving, gateway):
    def by_day(at):
        return 0.45 if at % DAY < 12 * HOUR else 0.1

    for name in ("web", "steady", "quiet"):
        serving(name, "1")
    pods = pod_names("Deployment", "web", 9)
    shop.used("web", by_day, pods=pods[:8], days=2)
    shop.used("web", "400m", pods=pods[8:], days=2)
    shop.used("steady", "2", days=2)
    shop.used("quiet", by_day, days=2)
    queue = {"type": "External", "external": {"metric": {"name": "queue"}, "target": {"type": "Value", "value": "5"}}}
    shop.create(hpa("web", metrics=[*hpa("web")["spec"]["metrics"], queue]))
    spec = {"type": "HPA", "strategy": "crane", "history": "2d", "step": "5m", "config": {"pod-min-ready-seconds": "0"}}
    task = {"definition": ours("Analytics", "auto", shop.namespace, spec), "prometheus": {"url": gateway.url}}

    result = run("analytics_round", **task)
    assert skipped(result) == {"steady": "TooSteady", "quiet": "TooQuiet"}
    cpu = {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 58}}}
    wanted = {"minReplicas": 8, "maxReplicas": 21, "metrics": [cpu, queue]}
    assert yaml.safe_load(shop.recommendations()["web"]["status"]["recommendedValue"]) == {"effectiveHPA": wanted}
    assert len(gateway.queries) <= 10

    run("patch_apply", patches=result["patches"])
    assert shop.cluster.get("HorizontalPodAutoscaler", shop.namespace, "web")["spec"].items() >= wanted.items()
    assert run("analytics_round", **task, force=True)["patches"] == []


@on_the_matrix
def test_pods_that_are_scraped_at_different_moments_are_all_counted(shop, advise, serving):
    serving("web", "1")
    for number, pod in enumerate(pod_names("Deployment", "web", 2)):
        shop.used("web", "2500m", pods=[pod], end=shop.end - 60 * number)
    result = advise(type="Replicas", replicas=AT_ONCE)
    assert replicas(result) == {"web": 10}
    assert result["recommendations"][0]["coverage"]["hours"] == pytest.approx(26.1, abs=0.2)


@pytest.mark.parametrize("step", ["1m", "1h"])
@on_the_matrix
def test_a_pod_that_was_replaced_does_not_count_beside_its_successor(shop, advise, serving, step):
    serving("web", "1", "1Gi")
    for number in range(14):
        pods = pod_names("Deployment", "web", revision=number)
        shop.used("web", "1", "1Gi", pods=pods, days=1 / 8, end=shop.end // HOUR * HOUR - 3 * HOUR * number - 1800)
    assert replicas(advise(type="Replicas", replicas=AT_ONCE, step=step)) == {"web": 2}
