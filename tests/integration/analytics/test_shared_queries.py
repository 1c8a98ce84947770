"""Namespaces share their queries, and nothing else."""

import pytest

from tests.integration.analytics.scenes import DAY, Shop, instant
from tests.sandbox.objects import deployment, ours
from tests.sandbox.prometheus import Prometheus
from tests.sandbox.scraping import on_every_server
from tests.sandbox.usage import daily, pod_names, write_state, write_throttling

KILLED = "kube_pod_container_status_last_terminated_reason"


def by_namespace(entries):
    return {each["target_ref"]["namespace"]: each for each in entries}


@pytest.mark.slow
def test_200_workloads_in_40_namespaces_take_28_queries(new_shop, advise, gateway):
    shops, names = [new_shop() for _ in range(40)], [f"app-{number}" for number in range(5)]
    for each in shops:
        each.cluster.create_all([deployment(name, replicas=0) for name in names], each.namespace)
        pods = [pod for name in names for pod in pod_names("Deployment", name)]
        each.used("all", pods=pods, days=1 / 12, interval=300)
    result = advise(namespaces=[each.namespace for each in shops], prometheus={"url": gateway.url}, min_history="1h")
    assert (result["totals"]["advised"], len(gateway.queries)) == (200, 28)


@pytest.mark.parametrize(
    "options", [{"timeline": True, "throttling": True}, {"strategy": "crane"}], ids=["peak", "crane"]
)
@on_every_server
def test_namesakes_get_the_advice_that_each_would_get_alone(new_shop, advise, prometheus, options):
    plain, killed, disowned = shops = [new_shop() for _ in range(3)]
    for number, each in enumerate(shops, start=1):
        each.add("web")
        (pod,) = each.used("web", daily("100m", f"{number}"), f"{number}00Mi")
        write_throttling(prometheus, each.namespace, [pod], number / 10, interval=600, end=each.end)
    write_state(prometheus, KILLED, killed.namespace, reason="OOMKilled", pod=pod, container="app")
    write_state(prometheus, "kube_pod_owner", disowned.namespace, pod=pod, owner_kind="Job", owner_name="other")
    options = options | {"now": instant(plain.end)}
    together = advise(namespaces=[each.namespace for each in shops], **options)
    alone = [entry for each in shops for entry in advise(namespaces=[each.namespace], **options)["recommendations"]]
    found = by_namespace(together["recommendations"])
    assert found == by_namespace(alone)
    kills = {name: entry["containers"][0]["oom_killed"] for name, entry in found.items()}
    assert kills == {plain.namespace: False, killed.namespace: True}


@pytest.mark.parametrize("memory", ["300Mi", None], ids=["seen in the peaks", "only in the CPU"])
@on_every_server
def test_a_container_with_several_series_counts_as_one(shop, advise, memory):
    shop.add("web")
    shop.used("web", "100m", days=2)
    shop.used("web", "900m", memory, days=0.2, end=shop.end - DAY, labels={"id": "second"})
    (entry,) = advise(cpu={"percentile": 50}, now=instant(shop.end))["recommendations"]
    assert entry["containers"][0]["used"]["cpu"] == "100m"
    assert entry["coverage"]["hours"] == pytest.approx(48, abs=0.4)
    assert advise(now=instant(shop.end))["recommendations"][0]["containers"][0]["used"]["cpu"] == "900m"


def test_a_namespace_that_is_too_large_for_the_server_fails_alone(cluster, new_namespace, metrics_server, advise):
    server = metrics_server(Prometheus, f"{Prometheus.sample_limit_flag}=9000")
    huge, small = (Shop(cluster, server, new_namespace()) for _ in range(2))
    small.running("web")
    huge.add("web")
    huge.used("web", days=7, interval=60)
    result = advise(namespaces=[huge.namespace, small.namespace], prometheus={"url": server.url}, fails=True)
    assert list(by_namespace(result["recommendations"])) == [small.namespace]
    assert "Shorten history" in by_namespace(result["skipped_workloads"])[huge.namespace]["message"]


def test_accepted_partial_data_is_said_only_of_its_namespace(shop, new_shop, advise, gateway):
    other = new_shop()
    for each in (shop, other):
        each.running("web")
    gateway.warn_about(other.namespace)
    namespaces = [shop.namespace, other.namespace]
    result = advise(namespaces=namespaces, prometheus={"url": gateway.url}, accept_partial_data=True)
    (warning,) = result["warnings"]
    assert (result["totals"]["advised"], other.namespace in warning, shop.namespace in warning) == (2, True, False)


def test_a_tenants_object_asks_only_about_its_own_namespace(run, new_shop, gateway):
    shops = [new_shop() for _ in range(2)]
    for each in shops:
        each.running("web")
        each.create(ours("Analytics", "sizes", each.namespace, {"resourceSelectors": [{"kind": "Deployment"}]}))
    namespaces = [each.namespace for each in shops]
    run("analytics_round", from_cluster={"namespaces": namespaces}, prometheus={"url": gateway.url})
    assert [sum(name in query for name in namespaces) for query in gateway.queries] == [1] * 14
