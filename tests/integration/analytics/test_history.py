"""What is read from the real Prometheus, and whose it is."""

import json

import pytest

from tests.integration.analytics.scenes import DAY, HOUR, Shop, advised, by_name, instant, requests, skipped
from tests.sandbox.objects import deployment
from tests.sandbox.prometheus import VictoriaMetrics
from tests.sandbox.scraping import on_every_server, on_the_matrix
from tests.sandbox.usage import daily, pod_names, write_state

USUAL = ("230m", "345Mi")
MI = 2**20


@on_the_matrix
def test_advice_for_a_workload_without_a_live_pod(shop, advise):
    created = shop.add("web")
    shop.used("web", pods=2, days=2)
    result = advise(now=instant(shop.end))
    (entry,) = result["recommendations"]
    uid = created["metadata"]["uid"]
    place = {"namespace": shop.namespace, "name": "web", "uid": uid}
    assert entry["target_ref"] == {"api_version": "apps/v1", "kind": "Deployment", **place}
    assert entry["containers"] == [
        {
            "name": "app",
            "current": {"cpu": "1", "memory": "1Gi"},
            "recommended": {"cpu": "230m", "memory": "345Mi"},
            "limits": {"cpu": None, "memory": None},
            "used": {"cpu": "200m", "memory": "300Mi"},
            "changes": {"requests": {"cpu": "230m", "memory": "345Mi"}},
            "withheld": {},
            "oom_killed": False,
        }
    ]
    assert entry["coverage"]["hours"] == pytest.approx(47.75, abs=0.11)
    assert entry["verdict"] == "over_provisioned"


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet", "CronJob", "Rollout"])
@on_the_matrix
def test_every_usual_kind_is_advised(shop, advise, rollouts, kind):
    shop.running("web", kind=kind)
    assert advised(advise()) == {"web": USUAL}


@on_every_server
def test_a_one_minute_spike_of_memory_is_covered_at_any_step(shop, advise):
    shop.add("web")
    shop.used("web", memory=["250Mi"] * 777 + ["900Mi"] + ["250Mi"] * 722, interval=60, days=1500 / 1440)
    assert advised(advise(step="15m"))["web"] == ("230m", "1035Mi")
    assert advised(advise(strategy="crane"))["web"][1] == "345Mi"


@on_every_server
def test_a_spike_counts_from_the_first_minute_of_history_to_the_last_and_not_before(shop, advise):
    minutes_ago = {"before": 1502, "first": 1499, "early": 1441, "middle": 1439, "late": 21, "last": 1}
    for name, spike in minutes_ago.items():
        shop.add(name)
        memory = ["900Mi" if ago == spike else "250Mi" for ago in range(1599, -1, -1)]
        shop.used(name, memory=memory, interval=60, days=1600 / 1440)
    result = by_name(advise(history="25h", now=instant(shop.end // 60 * 60))["recommendations"])
    peaks = {name: entry["containers"][0]["used"]["memory"] for name, entry in result.items()}
    assert peaks == dict.fromkeys(minutes_ago, "900Mi") | {"before": "250Mi"}


@on_the_matrix
def test_cranes_published_figures_come_out_of_real_series(shop, advise):
    for name in ("tiny", "middling", "faded"):
        shop.add(name)
    shop.used("tiny", "3m", "20Mi")
    shop.used("middling", "450m", "950Mi", pods=2)
    shop.used("faded", lambda at: 1.55 if at < shop.end - 6 * DAY else 0.15, "250Mi", days=7)
    expected = {"tiny": ("114m", "120586239"), "middling": ("575m", "1150Mi"), "faded": ("1839m", "345Mi")}
    assert advised(advise(strategy="crane")) == expected
    assert advised(advise())["tiny"] == ("10m", "23Mi")


@on_the_matrix
def test_a_range_of_more_than_11000_steps_is_fetched_in_parts(shop, advise):
    shop.add("web")
    shop.used("web", lambda at: 1.55 if at < shop.end - 8 * DAY else 0.15, "250Mi", days=9)
    assert advised(advise(strategy="crane", history="10d"))["web"][0] == "1839m"
    assert advised(advise(strategy="crane", history="7d"))["web"][0] == "229m"


@on_the_matrix
def test_pods_of_workloads_with_similar_names_do_not_count(shop, advise):
    shop.running("api", "a.i")
    strangers = ["apiserver-5c8d7f9b6-m4n2p", "api-worker-6b7c9d8f4-q7w2z", "api-migrate-b9z4k", "abi-5c8d7f9b6-m4n2p"]
    shop.used("strangers", "4", "4Gi", pods=strangers)
    assert advised(advise()) == {"api": USUAL, "a.i": USUAL}


@on_the_matrix
def test_history_survives_a_rollout_and_names_that_were_cut_short(shop, advise):
    name = "checkout-" + "x" * 45
    shop.add(name)
    shop.used(name, memory="800Mi", pods=pod_names("Deployment", name, revision=1), days=0.6, end=shop.end - DAY)
    shop.used(name, pods=pod_names("Deployment", name, revision=2), days=0.6)
    assert advised(advise()) == {name: ("230m", "920Mi")}


@on_the_matrix
def test_owner_metrics_overrule_the_shape_of_a_name(shop, advise, prometheus):
    shop.running("web")
    (impostor,) = shop.used("web", "4", "4Gi", pods=pod_names("Deployment", "web", revision=9))
    shop.used("web", memory="600Mi", pods=["adopted"])
    owners = [
        ("kube_pod_owner", {"pod": impostor}, "Job", "load-test"),
        ("kube_pod_owner", {"pod": "adopted"}, "ReplicaSet", "legacy"),
        ("kube_replicaset_owner", {"replicaset": "legacy", "pod": "kube-state-metrics-0"}, "Deployment", "web"),
    ]
    for metric, labels, kind, name in owners:
        write_state(prometheus, metric, shop.namespace, owner_kind=kind, owner_name=name, **labels)
    assert advised(advise()) == {"web": ("230m", "690Mi")}


@on_the_matrix
def test_pod_totals_other_clusters_and_nonsense_values_are_left_out(shop, advise, prometheus):
    shop.add("web")
    shop.used("web", memory=lambda at: 300 * MI if at < shop.end - 600 else float("nan"), labels={"cluster": "eu"})
    shop.used("web", "4", "4Gi", labels={"cluster": "us"})
    for container in ("POD", ""):
        shop.used("web", "4", "4Gi", container=container, labels={"cluster": "eu"})
    result = advise(prometheus={"url": prometheus.url, "matchers": {"cluster": "eu"}})
    assert (advised(result), result["recommendations"][0]["notes"]) == ({"web": USUAL}, [])


@on_the_matrix
def test_too_little_history_is_skipped_with_its_reason(shop, advise):
    for name in ("unseen", "no-cpu", "young", "many-young"):
        shop.add(name)
    shop.used("no-cpu", cpu=None)
    shop.used("young", days=0.5)
    shop.used("many-young", days=0.25, pods=8)
    result = advise(now=instant(shop.end))
    too_little = dict.fromkeys(("young", "many-young"), "TooLittleHistory")
    assert skipped(result) == {"unseen": "NoMetrics", "no-cpu": "NoMetrics", **too_little}
    assert "container_cpu_usage_seconds_total" in by_name(result["skipped_workloads"])["no-cpu"]["message"]
    assert (result["patches"], result["totals"]["skipped"]) == ([], 4)
    assert advised(advise(min_history="5h")) == dict.fromkeys(too_little, USUAL)


@on_the_matrix
def test_a_nightly_job_is_sized_by_its_runs_and_weighed_by_their_length(shop, advise):
    shop.add("backup", "CronJob")
    for night in range(3):
        pods = pod_names("CronJob", "backup", revision=night)
        shop.used("backup", pods=pods, days=1 / 48, end=shop.end - night * DAY - HOUR)
    result = advise()
    assert advised(result) == {"backup": USUAL}
    assert result["recommendations"][0]["pods"] == pytest.approx(3 * 0.5 / 168, rel=0.04)


@on_the_matrix
def test_time_spent_idled_is_not_low_usage(shop, advise):
    shop.add("web")
    for day in range(7):
        pods = pod_names("Deployment", "web", revision=day)
        shop.used("web", pods=pods, days=1 / 6, end=shop.end - day * DAY)
    result = advise(cpu={"percentile": 50})
    assert advised(result) == {"web": USUAL}
    assert result["recommendations"][0]["coverage"]["hours"] == pytest.approx(28, abs=0.7)


@on_the_matrix
def test_a_pod_that_only_started_up_does_not_set_the_cpu(shop, advise):
    shop.running("java")
    shop.used("java", "3", pods=pod_names("Deployment", "java", revision=2), days=1 / 240, interval=60)
    assert advised(advise()) == {"java": USUAL}


@on_the_matrix
def test_an_oom_kill_of_a_pod_that_is_gone_raises_memory_from_its_own_limit(shop, advise, prometheus):
    shop.add("web", resources=requests("230m", "128Mi", memory_limit="2Gi"))
    (pod,) = shop.used("web")
    labels = {"pod": pod, "container": "app"}
    write_state(
        prometheus, "kube_pod_container_status_last_terminated_reason", shop.namespace, reason="OOMKilled", **labels
    )
    assert advised(advise())["web"][1] == "400Mi"
    write_state(
        prometheus, "kube_pod_container_resource_requests", shop.namespace, 600 * MI, resource="memory", **labels
    )
    assert advised(advise())["web"][1] == "720Mi"
    write_state(
        prometheus, "kube_pod_container_resource_limits", shop.namespace, 1024 * MI, resource="memory", **labels
    )
    assert advised(advise())["web"][1] == "1229Mi"
    assert advised(advise(oom={"enabled": False}))["web"][1] == "345Mi"


@on_the_matrix
def test_a_timeline_has_a_value_for_each_period_with_pods(shop, advise):
    shop.add("web")
    shop.used("web", daily("100m", "400m"), days=2)
    timeline = advise(timeline=True, now=instant(shop.end))["recommendations"][0]["containers"][0]["timeline"]
    assert (timeline["end"], timeline["period_seconds"]) == (instant(shop.end), 2 * HOUR)
    assert timeline["memory"] == [None] * 60 + [300 * MI] * 24
    assert min(timeline["cpu"][60:]) < 0.15 < 0.35 < max(timeline["cpu"][60:]) <= 0.4


@pytest.mark.slow
@on_every_server
def test_200_workloads_take_as_few_queries_and_requests_as_one(shop, advise, gateway, run, scraping):
    names = [f"app-{number}" for number in range(200)]
    shop.cluster.create_all([deployment(name, replicas=0) for name in names], shop.namespace)
    pods = [pod for name in names for pod in pod_names("Deployment", name)]
    shop.used("all", pods=pods, days=1 / 12, interval=300)
    result = advise(prometheus={"url": gateway.url}, min_history="1h", timeline=True)
    assert advised(result) == dict.fromkeys(names, USUAL)
    # VictoriaMetrics takes queries of up to 16 kB, so the longest are halved.
    with_timeline = len(gateway.queries)
    assert with_timeline == 9 or (scraping.server is VictoriaMetrics and with_timeline < 20)
    assert len(run.proxy.requests) <= 15
    plain = advise(prometheus={"url": gateway.url}, min_history="1h", report=None)
    assert (len(gateway.queries), len(plain["patches"])) == (2 * with_timeline - 2, 200)
    assert len(json.dumps(plain)) < 700_000


@pytest.fixture
def small_prometheus(metrics_server, scraping):
    # VictoriaMetrics counts the samples that each selector reads, and Prometheus all that a query holds.
    limit = 3000 if scraping.server is VictoriaMetrics else 9000
    return metrics_server(scraping.server, f"{scraping.server.sample_limit_flag}={limit}")


@pytest.mark.parametrize("strategy", ["peak", "crane"])
@on_every_server
def test_a_batch_that_is_too_large_for_the_server_is_halved(cluster, namespace, small_prometheus, advise, strategy):
    shop, names = Shop(cluster, small_prometheus, namespace), [f"app-{number}" for number in range(8)]
    shop.running(*names)
    before = small_prometheus.queries_served()
    result = advise(prometheus={"url": small_prometheus.url}, strategy=strategy)
    assert advised(result) == dict.fromkeys(names, USUAL if strategy == "peak" else ("345m", "482344959"))
    assert 6 < small_prometheus.queries_served() - before < 40


@on_every_server
def test_a_single_pod_that_is_too_large_names_the_remedy(cluster, namespace, small_prometheus, advise):
    shop = Shop(cluster, small_prometheus, namespace)
    shop.add("web")
    shop.used("web", days=7, interval=60)
    assert "Shorten history" in advise(prometheus={"url": small_prometheus.url}, fails=True)["msg"]


@pytest.mark.parametrize(
    ("mark", "words"),
    [({"warnings": ["store eu-2 is unreachable"]}, "store eu-2 is unreachable"), ({"isPartial": True}, "isPartial")],
    ids=["a warning", "the flag of a VictoriaMetrics cluster"],
)
@on_every_server
def test_an_answer_that_is_marked_as_partial_is_not_taken_as_whole(shop, advise, gateway, mark, words):
    shop.running("web")
    gateway.alter = lambda query, status, body: (status, body | (mark if "memory" in query else {"isPartial": False}))
    result = advise(prometheus={"url": gateway.url}, fails=True)
    assert (skipped(result), result["patches"]) == ({"web": "PartialData"}, [])
    assert words in result["msg"]
    accepted = advise(prometheus={"url": gateway.url}, accept_partial_data=True)
    assert (advised(accepted), [words in each for each in accepted["warnings"]]) == ({"web": USUAL}, [True])


def test_the_clusters_token_is_never_sent(shop, advise, gateway, cluster):
    shop.running("web")
    advise(prometheus={"url": gateway.url})
    assert gateway.headers
    assert not any("Authorization" in each or cluster.token in str(each) for each in gateway.headers)


@pytest.mark.parametrize(("minutes", "late_by"), [(4, 30), (8, 200)])
@on_the_matrix
def test_runs_of_a_few_minutes_count_for_the_time_that_they_ran(shop, advise, scraping, minutes, late_by):
    shop.add("sync", "CronJob")
    series = []
    for hour in range(1, 31):
        start, (pod,) = (shop.end // HOUR - hour) * HOUR + late_by, pod_names("CronJob", "sync", revision=hour)
        times = range(start + 7, start + 60 * minutes, scraping.interval)
        labels = {"namespace": shop.namespace, "container": "app", "pod": pod}
        series.append(("container_cpu_usage_seconds_total", labels, [(at, (at - start) / 5) for at in times]))
        series.append(("container_memory_working_set_bytes", labels, [(at, 300 * MI) for at in times]))
    shop.prometheus.write(series)
    result = advise(history="2d")
    (entry,) = result["recommendations"]
    assert (advised(result), entry["pods"]) == ({"sync": USUAL}, pytest.approx(30 * minutes / 2880, rel=0.01))
    assert ["peak may have been missed" in note for note in entry["notes"]] == [True] * (scraping.interval == 120)


@pytest.mark.versions
def test_the_cache_of_victoriametrics_drops_no_recent_history(cluster, namespace, metrics_server, advise):
    server = metrics_server(VictoriaMetrics, "-search.disableCache=false")
    shop = Shop(cluster, server, namespace)
    shop.end = shop.end // (2 * HOUR) * 2 * HOUR - 600
    shop.running("web")
    result = advise(prometheus={"url": server.url}, now=instant(shop.end))
    assert result["recommendations"][0]["coverage"]["hours"] == pytest.approx(26.4, abs=0.11)
