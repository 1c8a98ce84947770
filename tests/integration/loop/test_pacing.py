"""How many requests are in flight, against a server that keeps up and one that does not."""

import re
import threading
import time
from types import SimpleNamespace

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._base.log import logging_to
from ansible_collections.kubeloop.core.plugins.module_utils._kube import transport
from ansible_collections.kubeloop.core.plugins.module_utils._kube.throttle import Throttle
from ansible_collections.kubeloop.core.plugins.module_utils._loop.outcomes import done
from ansible_collections.kubeloop.core.plugins.module_utils._loop.sharing import open_cluster
from ansible_collections.kubeloop.core.plugins.module_utils._parameters.spec import ParameterOptions
from tests.integration.loop.mirror import Mirror
from tests.sandbox.objects import config_map, manifest, ours
from tests.sandbox.processes import eventually
from tests.sandbox.proxy import refusal

FLOW_CONTROL, RBAC = "flowcontrol.apiserver.k8s.io/v1", "rbac.authorization.k8s.io"


def mirrors(namespace, count):
    return [ours("Mirror", f"m{number}", namespace, {"data": {"a": "b"}}) for number in range(count)]


def is_create(request):
    return request.method == "POST" and request.body["metadata"]["name"] == "m0"


@pytest.fixture
def rationed_user(cluster, namespace):
    """May edit the namespace, and has the fewest seats that API Priority and Fairness can give, without a queue."""
    user = {"kind": "User", "name": namespace}
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
    cluster.create(manifest(f"{RBAC}/v1", "RoleBinding", "edit", namespace, roleRef=role, subjects=[user]))
    few = {"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    level = cluster.create(
        manifest(FLOW_CONTROL, "PriorityLevelConfiguration", namespace, spec={"type": "Limited", "limited": few})
    )
    rule = {
        "subjects": [{"kind": "User", "user": {"name": namespace}}],
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]}],
    }
    flow = {"priorityLevelConfiguration": {"name": namespace}, "matchingPrecedence": 100, "rules": [rule]}
    cluster.create(manifest(FLOW_CONTROL, "FlowSchema", namespace, spec=flow))

    def is_rationed():
        headers = {"Authorization": f"Bearer {cluster.token}", "Impersonate-User": namespace}
        reply = cluster.pool.request("GET", cluster.url + cluster.path("ConfigMap", namespace), headers=headers)
        return reply.status == 200 and reply.headers["X-Kubernetes-PF-PriorityLevel-UID"] == level["metadata"]["uid"]

    eventually(is_rationed, "the FlowSchema to take effect")
    yield namespace
    for kind in ("FlowSchema", "PriorityLevelConfiguration"):
        cluster.delete(f"{FLOW_CONTROL}/{kind}", None, namespace)


@pytest.mark.slow
def test_an_overloaded_server_sees_us_back_off(run, cluster, proxy, webhook, namespace, rationed_user, monkeypatch):
    cluster.create_all([config_map(f"m{number}", labels={"team": "a"}) for number in range(100)], namespace)
    statuses, lines, is_overrun, admit = [], [], threading.Event(), webhook.finish_request

    def counting(request, forward):
        reply = forward()
        statuses.append(reply.status)
        if statuses.count(429) >= 13:  # enough for a cut, wherever a batch ends
            is_overrun.set()
        return reply

    def holding_its_seat(*request):
        is_overrun.wait(60)
        time.sleep(0.01)
        admit(*request)

    webhook.freeze(namespace)  # which stops only the administrator
    monkeypatch.setattr(webhook, "finish_request", holding_its_seat)
    proxy.fault = counting
    patch = {"target_ref": {"kind": "ConfigMap", "label_selectors": ["team=a"]}, "patch": {"data": {"a": "b"}}}
    with logging_to(lines.append):
        run("patch_apply", name="one", namespace=namespace, patches=[patch], impersonate_user=rationed_user)
    assert [each["data"] for each in cluster.list("ConfigMap", namespace, "team=a")] == [{"a": "b"}] * 100
    assert min(map(int, re.findall(r"^pace: (\d+)", "\n".join(lines), re.MULTILINE))) <= 6
    assert 13 <= statuses.count(429) < len(statuses) / 3


def test_a_server_that_says_when_to_come_back_is_asked_ten_times(run, proxy, namespace, monkeypatch):
    pauses = []
    monkeypatch.setattr(transport, "time", SimpleNamespace(monotonic=time.monotonic, sleep=pauses.append))
    proxy.on(is_create, refusal(429, Retry_After="3"))
    assert "(429)" in run(Mirror, definition=mirrors(namespace, 1), fails=True)["msg"]
    assert pauses == [3] * 9


@pytest.mark.parametrize(("concurrency", "most"), [(None, 30), (12, 12)])
def test_subjects_fill_the_places_that_the_throttle_offers_up_to_the_option(
    run, namespace, monkeypatch, concurrency, most
):
    together, threads = threading.Barrier(most, timeout=60), set()

    class Meeting(Mirror):
        def reconcile(self, step):
            threads.add(threading.current_thread())
            together.wait()
            return done("Met", "All were at work at once.")

    monkeypatch.setattr(Throttle, "useful_threads", lambda throttle: 30)
    run(Meeting, definition=mirrors(namespace, 60), concurrency=concurrency)
    assert len(threads) == most


def test_databases_get_no_more_connections_than_ten_whatever_the_api_server_takes(cluster, proxy, monkeypatch):
    monkeypatch.setattr(Throttle, "useful_threads", lambda throttle: 30)
    with open_cluster(ParameterOptions(host=proxy.url, api_key=cluster.token), check_mode=False) as opened:
        together = threading.Barrier(10, timeout=60)
        threads = opened.workers.map(lambda item: (together.wait(), threading.current_thread())[1], range(60))
    assert len(set(threads)) == 10
