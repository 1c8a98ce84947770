"""A webhook hears of each failure, rollback and recovery once."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from tests.integration.alerts.scenes import broken, heard, mend, schedule
from tests.integration.cron.scenes import Parent, at
from tests.integration.patching.scenes import image, later
from tests.integration.rights import token_with_shipped_rights
from tests.sandbox.objects import deployment, job_template, ours
from tests.sandbox.processes import eventually
from tests.sandbox.proxy import DROP, refusal

BOTH = ("cron_anything", "patch_apply")


@pytest.fixture(autouse=True)
def with_a_webhook(passes, receiver):
    passes.variables["reconcile_webhook_url"] = f"http://{receiver.address}/hooks/s3cret"


def records(cluster, namespace):
    return cluster.list("ConfigMap", namespace, "kubeloop.io/record=webhook")


def test_a_failure_and_its_recovery_are_told_once_across_pods(passes, receiver, cluster, namespace, proxy):
    def is_quiet():
        passes.move_to_a_new_pod()
        proxy.reset()
        passes()
        return (heard(receiver), proxy.writes, os.listdir(os.environ["ANSIBLE_HOME"])) == ([], [], [])

    assert is_quiet()
    cluster.create_all([broken("typo", namespace), broken("junk", namespace)])
    passes()
    assert heard(receiver) == [["failure junk", "failure typo"]]
    assert "s3cret" not in str(records(cluster, namespace))
    assert is_quiet()

    passes(from_cluster={"namespaces": [namespace], "name": "typo"})
    passes("patch_apply")
    assert heard(receiver) == []

    mend(cluster, namespace, "typo")
    cluster.delete("CronAnything", namespace, "junk")
    passes()
    assert heard(receiver) == [["recovery typo", "recovery junk"]]
    assert is_quiet()


def test_a_damaged_record_does_not_silence_the_webhook(passes, receiver, cluster, namespace):
    cluster.create(broken("typo", namespace))
    passes()
    (record,) = records(cluster, namespace)
    cluster.patch("ConfigMap", namespace, record["metadata"]["name"], {"data": {"status": "{"}})
    passes(), passes()
    assert heard(receiver) == [["failure typo"]] * 2


def test_what_a_webhook_has_missed_is_told_later_and_in_order(passes, receiver, cluster, namespace):
    cluster.create(broken("typo", namespace))
    receiver.status = 503
    assert passes.tell(passes.make()) == ["reconcile_webhook_url: it answered 503. Check the URL, and the server."]
    mend(cluster, namespace, "typo")
    assert passes.tell(passes.make())
    receiver.status = 200
    passes.move_to_a_new_pod()
    passes(), passes()
    assert heard(receiver) == [["failure typo", "recovery typo"]]


def test_of_overlapping_runs_one_tells_and_a_late_one_takes_nothing_back(passes, receiver, cluster, namespace):
    cluster.create(broken("typo", namespace))
    *overlapping, late = (passes.make() for _ in range(4))
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(passes.tell, overlapping)) == [[], [], []]
    mend(cluster, namespace, "typo")
    passes()
    assert passes.tell(late) == []
    assert heard(receiver) == [["failure typo"], ["recovery typo"]]


@pytest.mark.parametrize("fault", [refusal(401), pytest.param(DROP, marks=pytest.mark.slow)], ids=["401", "down"])
def test_an_outage_is_told_once_and_hides_no_other_failure(passes, receiver, cluster, namespace, proxy, fault):
    cluster.create(broken("typo", namespace))
    passes(*BOTH)
    proxy.on(lambda request: True, fault)
    passes(*BOTH), passes()
    assert heard(receiver) == [["failure typo"], ["failure cluster"]]
    proxy.reset()
    passes(*BOTH), passes(*BOTH)
    assert heard(receiver) == [["recovery cluster"]]
    assert list(Path(os.environ["ANSIBLE_HOME"], "kubeloop").iterdir()) == []


@pytest.mark.neighbours
def test_a_pushgateway_carries_an_outage_from_pod_to_pod(passes, receiver, proxy, pushgateway):
    passes.variables["reconcile_metrics"] = {"pushgateway": pushgateway.url}
    for is_down in (True, True, False, False, True):
        proxy.reset()
        proxy.on(lambda request, is_down=is_down: is_down, refusal(401))
        passes.move_to_a_new_pod()
        passes()
        assert ("kubeloop_webhook_outage" in pushgateway.page()) == is_down
    assert heard(receiver) == [["failure cluster"], ["recovery cluster"], ["failure cluster"]]


def test_a_module_that_cannot_run_is_told_once(passes, receiver, proxy):
    proxy.on(lambda request: request.path.endswith("/trials"), refusal(403))
    for _ in range(2):
        passes.move_to_a_new_pod()
        passes(*BOTH)
    proxy.reset()
    passes(*BOTH)
    assert heard(receiver) == [["failure patch_apply"], ["recovery patch_apply"]]


@pytest.mark.slow
def test_each_failed_run_of_a_schedule_is_told(passes, receiver, cluster, run, namespace):
    parent = Parent(cluster, run, namespace, template=job_template("job:fail"), finishableStrategy=None)
    for clock in ("10:00:20", "10:10:20"):
        told = eventually(lambda clock=clock: passes(now=at(clock)) and receiver.take(), "the run to fail")
        passes(now=at(clock))
        ((event,),) = (request.body["events"] for request in told)
        assert (event["type"], event["reason"], heard(receiver)) == ("failure", "ChildFailed", [])
        assert parent.children[-1] in event["message"]


@pytest.mark.slow
def test_a_rollback_is_told_once(passes, receiver, cluster, namespace):
    cluster.create(deployment("web", namespace))
    cluster.wait_until_ready("Deployment", namespace, "web")
    patch = {"targetRef": {"kind": "Deployment", "name": "web"}, "patch": image("crash")}
    cluster.create(ours("Trial", "hotfix", namespace, {"patches": [patch]}))

    passes("patch_apply")

    def has_ended():
        result = passes("patch_apply", **later(3600)).runs[0].result
        return result["settled"] and result["summary"]["failed"]

    eventually(has_ended, "the rollback")
    passes("patch_apply", **later(3600))
    # A pass may or may not end between the failure and the end of its rollback.
    assert heard(receiver) in ([["rollback hotfix"]], [["failure hotfix"], ["rollback hotfix"]])


@pytest.mark.slow
def test_a_runner_with_a_role_keeps_the_record_in_its_own_namespace(passes, receiver, cluster, namespace):
    passes.login["api_key"] = token_with_shipped_rights(cluster, "cron_anything", [namespace])
    passes.record_namespace = "kubeloop-system"
    cluster.create(broken("typo", namespace))
    for _ in range(2):
        passes.move_to_a_new_pod()
        passes()
    assert (heard(receiver), len(records(cluster, namespace))) == ([["failure typo"]], 1)


def test_the_record_of_files_is_found_when_they_gain_a_namespace(passes, receiver, namespace, new_namespace, tmp_path):
    first, second = sorted([namespace, new_namespace()])
    passes.record_namespace, source = "absent", tmp_path / "work.yml"
    for manifests in ([broken("typo", second)], [schedule("new", first), broken("typo", second)]):
        source.write_text(yaml.safe_dump_all(manifests))
        passes.move_to_a_new_pod()
        passes(src=str(source), from_cluster=None)
    assert heard(receiver) == [["failure typo"]]


def test_without_any_right_to_a_record_a_file_remembers(passes, receiver, cluster, namespace, proxy):
    cluster.create(broken("typo", namespace))
    proxy.on(lambda request: "kubeloop-webhook" in request.path, refusal(403))
    (warning,) = passes.tell(passes.make())
    assert "Set reconcile_webhook_namespace" in warning
    passes()
    proxy.reset()
    passes()
    passes.move_to_a_new_pod()
    passes()
    assert heard(receiver) == [["failure typo"]]
