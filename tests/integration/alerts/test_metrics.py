"""The metrics, the rules and the dashboard, with the real Pushgateway, node exporter, Prometheus and promtool."""

import json
import re
import stat

import pytest
import yaml

from tests.integration.alerts.scenes import broken, schedule
from tests.integration.cron.scenes import DONE_AT_ONCE, Parent, at
from tests.manual import example
from tests.sandbox.monitoring import SHIPPED, AlertingPrometheus, NodeExporter, promtool
from tests.sandbox.objects import deployment, ours
from tests.sandbox.processes import eventually
from tests.sandbox.proxy import refusal

pytestmark = [pytest.mark.neighbours, pytest.mark.usefixtures("monitoring_programs")]
ALL = ("cron_anything", "idle_namespace", "parameter_sync", "patch_apply", "analytics_round")
LAST_SUCCESS = "kubeloop_last_success_timestamp_seconds"


@pytest.fixture(params=["textfile", "pushgateway"])
def exporter(request, passes, tmp_path):
    if request.param == "pushgateway":
        started = request.getfixturevalue("pushgateway")
        passes.variables["reconcile_metrics"] = {"pushgateway": started.url}
        yield started
    else:
        passes.variables["reconcile_metrics"] = {"textfile": str(tmp_path / "kubeloop.prom")}
        with NodeExporter(tmp_path) as started:
            yield started


def values(exporter, metric, *labels):
    """The metric's value by those of the labels."""
    found = re.findall(rf"(?m)^{metric}\{{(.*)\}} (\S+)$", exporter.page())
    return {" ".join(re.search(rf'\b{name}="(.*?)"', text)[1] for name in labels): float(v) for text, v in found}


def test_the_shipped_rules_pass_their_tests():
    promtool("check", "rules", "alerts.yml")
    promtool("test", "rules", "alerts_test.yml")


def test_a_failing_pass_keeps_the_last_success_and_a_deleted_subject_goes(passes, exporter, cluster, namespace, proxy):
    cluster.create_all([broken("typo", namespace), schedule("nightly", namespace)])
    first = passes()
    succeeded = {"eu": round(first.ended, 3)}
    assert values(exporter, LAST_SUCCESS, "cluster") == succeeded

    proxy.on(lambda request: True, refusal(401))
    passes()
    assert values(exporter, LAST_SUCCESS, "cluster") == succeeded
    assert values(exporter, "kubeloop_last_pass_success", "cluster") == {"eu": 0}
    assert values(exporter, "kubeloop_subject_failed", "name", "reason") == {"typo InvalidSpec": 1}
    assert values(exporter, "kubeloop_schedule_overdue", "name") == {"nightly": 0}

    proxy.reset()
    for name in ("typo", "nightly"):
        cluster.delete("CronAnything", namespace, name)
    last = passes()
    assert values(exporter, LAST_SUCCESS, "cluster") == {"eu": round(last.ended, 3)}
    assert not re.search("typo|nightly", exporter.page())


def test_loops_stand_side_by_side_until_one_takes_another_over(passes, exporter, namespace):
    def loops(metric=LAST_SUCCESS):
        return {each.replace(namespace, "shop") for each in values(exporter, metric, "cluster", "scope", "trigger")}

    for options in ({"shard": "1/2"}, {"shard": "2/2"}, {"host": "us"}):
        passes(ago=3600, **options)
    before = values(exporter, LAST_SUCCESS, "cluster", "scope")
    assert passes.tell(passes.make("cron_anything", "patch_apply"), reconcile_trigger="event") == []
    assert values(exporter, LAST_SUCCESS, "cluster", "scope") == before
    assert values(exporter, "kubeloop_last_pass_success", "controller", "trigger").keys() == {
        *("cron_anything timer", "patch_apply event")
    }

    passes(shard="1/2")
    assert len(loops()) == 3
    passes(shard="1/3")
    assert loops() == {
        *("eu shard=1/2&namespaces=shop timer", "eu shard=1/3&namespaces=shop timer", "us namespaces=shop timer")
    }


def test_prometheus_fires_for_a_stopped_loop_and_an_overdue_backup_and_fills_the_dashboard(
    passes, pushgateway, cluster, run, namespace, new_namespace, tmp_path
):
    textfile = tmp_path / "kubeloop.prom"
    passes.variables["reconcile_metrics"] = {"pushgateway": pushgateway.url, "textfile": str(textfile)}
    backup = Parent(cluster, run, namespace, name="backup", expectSuccessWithin="15m")
    good = Parent(cluster, run, namespace, name="good", template=DONE_AT_ONCE)
    good.set_status(lastSuccessfulTime=at("09:50"))
    backup.reconcile()
    cluster.create(deployment("web", namespace, resources={"requests": {"cpu": "250m", "memory": "1Gi"}}))
    cluster.create(ours("IdlePolicy", "nights", namespace, {"downtime": "always"}))
    passes("idle_namespace", now=at("09:16"))
    patch = {"targetRef": {"kind": "Deployment", "name": "web"}, "patch": {"spec": {"minReadySeconds": 1}}}
    cluster.create(ours("Trial", "hotfix", namespace, {"patches": [patch]}))
    # This one is not overdue when its loop stops. Its time runs out afterwards.
    deserted = new_namespace()
    Parent(cluster, run, deserted, name="orphan", expectSuccessWithin="15m")
    last = {"host": 'dead "one"\\', "ago": 3600, "now": at("10:00:20"), "from_cluster": {"namespaces": [deserted]}}
    passes("cron_anything", "patch_apply", **last)
    passes(*ALL, now=at("10:16"))

    promtool("check", "metrics", text=textfile.read_text())
    assert stat.S_IMODE(textfile.stat().st_mode) == 0o644
    assert values(pushgateway, "kubeloop_schedule_overdue", "name") == {"backup": 1, "good": 0, "orphan": 0}
    assert values(pushgateway, "kubeloop_freed_cpu_cores") == {"": 0.25}
    assert values(pushgateway, "kubeloop_saved_memory_byte_seconds") == {"": 3600 * 2**30}

    (job,) = yaml.safe_load(example("docs/how-to/be-alerted.md", "Load the rules and the dashboard"))["scrape_configs"]
    with AlertingPrometheus([job | {"static_configs": [{"targets": [pushgateway.address]}]}]) as prometheus:

        def firing():
            alerts = prometheus.series('ALERTS{alertstate="firing"}')
            return {(each["alertname"], each["cluster"], each.get("namespace"), each.get("name")) for each in alerts}

        stopped = ("KubeloopLoopStopped", 'dead "one"\\', None, None)
        overdue = {
            ("KubeloopScheduleOverdue", "eu", namespace, "backup"),
            ("KubeloopScheduleOverdue", 'dead "one"\\', deserted, "orphan"),
        }
        eventually(lambda: firing() == {stopped, *overdue}, "the alerts")

        dashboard = json.loads((SHIPPED / "dashboard.json").read_text())
        queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
        assert len(queries) > 10
        # A scrape that times out on a busy machine hides every series until the next.
        for query in queries:
            eventually(lambda query=query: prometheus.series(query.replace("$cluster", "eu")), query)
