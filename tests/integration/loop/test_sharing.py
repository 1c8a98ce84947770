"""The tasks of one pass share a connection and reads, but never so that one decides on what no longer holds."""

import threading
import time

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._loop.sharing import shared_by_tasks
from tests.integration.loop.mirror import MIRROR, Mirror
from tests.integration.loop.test_cluster import sockets_to
from tests.sandbox.objects import ours
from tests.sandbox.processes import eventually
from tests.sandbox.proxy import Reply, refusal

ALL_MIRRORS = "/apis/kubeloop.io/v1alpha1/mirrors"
RED = {"data": {"colour": "red"}}


@pytest.fixture
def clock(monkeypatch):
    """The runner's clock stands still, at a time when all that the test has made is old."""
    now = [time.time() + 3600]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


@pytest.fixture
def mirror(run, cluster, proxy, namespace, clock):
    """Runs a task over one settled Mirror. ``reads`` are the last words of the paths that it has read."""
    cluster.create(ours("Mirror", "one", namespace, RED))

    def task(**more):
        proxy.requests.clear()
        result = run(Mirror, **{"from_cluster": {"namespaces": [namespace]}} | more)
        result["reads"] = {each.path.rpartition("/")[2] for each in proxy.requests if each.method == "GET"}
        return result

    task()
    return task


def recolour(cluster, namespace, kind):
    blue = {"data": {"colour": "blue"}}
    cluster.patch(kind, namespace, "one", {"spec": blue} if kind == "Mirror" else blue)


def test_a_task_after_a_quiet_one_reads_only_its_subjects(mirror, proxy, namespace):
    with shared_by_tasks():
        assert mirror()["reads"] == {"v1alpha1", "mirrors", "v1", namespace, "one"}
        assert mirror()["reads"] == {"mirrors"}
        assert sockets_to(proxy.url) == 1
    assert sockets_to(proxy.url) == 0
    assert "v1" in mirror()["reads"]


@pytest.mark.parametrize("is_refused", [False, True])
def test_after_a_write_all_is_read_again(mirror, cluster, proxy, namespace, is_refused):
    recolour(cluster, namespace, "ConfigMap")
    proxy.on(lambda request: is_refused and request.is_write, refusal(422))
    with shared_by_tasks():
        assert mirror(fails=is_refused)["changed"] != is_refused
        later = mirror(fails=is_refused)
    assert (later["reads"], later["changed"]) == ({"mirrors", namespace, "one"}, False)


def test_old_reads_are_not_handed_on(mirror, clock):
    with shared_by_tasks():
        mirror()
        clock[0] += 6
        assert "one" not in mirror()["reads"]
        clock[0] += 6
        assert "one" in mirror()["reads"]


def test_a_subject_is_never_judged_by_reads_that_are_older_than_it(mirror, cluster, proxy, namespace, clock):
    clock[0] -= 3600
    with shared_by_tasks():
        mirror()
        recolour(cluster, namespace, "ConfigMap")
        recolour(cluster, namespace, "Mirror")
        mirror()
    assert [each for each in proxy.writes if "/configmaps" in each.path] == []


def test_nor_is_a_record(mirror, namespace):
    with shared_by_tasks():
        mirror()
        assert "one" in mirror(from_cluster=None, name="one", namespace=namespace, **RED)["reads"]


def test_another_user_shares_nothing(mirror):
    with shared_by_tasks():
        mirror()
        assert 'User "visitor" cannot' in mirror(impersonate_user="visitor", fails=True)["msg"]
        assert "one" in mirror()["reads"]


def test_check_mode_and_warnings_stay_with_their_task(mirror, cluster, proxy, namespace):
    recolour(cluster, namespace, "ConfigMap")
    warning = (("Warning", '299 - "mind the step"'),)
    proxy.on(lambda request: "dryRun" in request.query, lambda request, forward: Reply(200, forward().body, warning))
    with shared_by_tasks():
        rehearsed = mirror(check=True)
        assert cluster.get("ConfigMap", namespace, "one")["data"] == {"colour": "blue"}
        real = mirror()
    assert (rehearsed["changed"], real["changed"]) == (True, True)
    assert ("warnings" in rehearsed, "warnings" in real) == (True, False)
    assert cluster.get("ConfigMap", namespace, "one")["data"] == RED["data"]


@pytest.mark.parametrize(
    ("meanwhile", "lists"),
    [("nothing", 1), ("another kind is written", 1), ("this kind is written", 2), ("time passes", 2)],
)
def test_the_next_tasks_list_is_used_while_it_holds(mirror, run, cluster, proxy, namespace, clock, meanwhile, lists):
    def lists_of_all():
        return [each for each in proxy.requests if each.path == ALL_MIRRORS]

    name = f"of-{namespace}"
    cluster.create(ours("Mirror", name, namespace, RED))
    if meanwhile != "this kind is written":
        mirror()
    if meanwhile == "another kind is written":
        recolour(cluster, namespace, "ConfigMap")
    with shared_by_tasks() as shared:
        shared.next_list = MIRROR.kind
        assert mirror()["changed"] == meanwhile.endswith("written")
        eventually(lists_of_all, "the list to be asked for")
        clock[0] += 11 if meanwhile == "time passes" else 0
        shared.next_list = None
        later = run(Mirror, from_cluster={"name": name})
    assert (later["summary"]["unchanged"], len(lists_of_all())) == (1, lists)


def test_a_list_for_the_next_task_that_never_comes_does_not_hold_up_this_one(mirror, proxy):
    is_over, let_go = threading.Event(), []
    proxy.before(lambda request: request.path == ALL_MIRRORS, lambda: let_go.append(is_over.wait(20)))
    with shared_by_tasks() as shared:
        shared.next_list = MIRROR.kind
        assert mirror()["summary"]["unchanged"] == 1
        is_over.set()
        assert eventually(lambda: let_go, "the list to be let go") == [True]
