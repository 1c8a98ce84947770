"""Static values on replicated servers."""

import os
import re
import signal
from datetime import UTC, datetime, timedelta

import pymysql
import pytest

from tests.integration.parameters.helpers import annotate, claim_on, later, pending, steps, write_key
from tests.sandbox.objects import deployment, manifest, ours
from tests.sandbox.pod_status import status_of
from tests.sandbox.processes import eventually
from tests.sandbox.proxy import refusal

STATIC = {"mysql": "back_log", "mariadb": "back_log", "postgresql": "max_files_per_process"}


@pytest.mark.parametrize(
    "engine",
    [pytest.param("mysql", marks=pytest.mark.slow), pytest.param("mariadb", marks=pytest.mark.versions), "postgresql"],
)
def test_restarts_are_opt_in_and_then_go_replicas_first(new_database, sync, engine):
    # The primary has the highest ordinal, which a StatefulSet's own rolling update would take first.
    database, name = new_database(engine, 2, primary=1), STATIC[engine]
    result = sync(database, {name: 900})
    assert (result.only["outcome"], result.only["reason"]) == ("waiting", "PendingRestart")
    assert re.search(rf"{name} = '?900'?$", database.file(), re.MULTILINE)
    assert pending(sync(database, {name: 900}, quiet=True)) == [("orders-0", [name]), ("orders-1", [name])]

    rehearsal = sync(database, {name: 900}, restart="rolling", check=True, quiet=True)
    assert (steps(rehearsal), pending(rehearsal)) == ([("evict", "orders-0"), ("evict", "orders-1")], pending(result))
    assert database.restarts() == []

    result = sync(database, {name: 900}, restart="rolling")
    assert (steps(result), pending(result)) == ([("evict", "orders-0"), ("evict", "orders-1")], [])
    assert database.restarts() == [(0, 1), (1, 1)]
    assert [int(value) for value in database.values(name)] == [900, 900]
    assert claim_on(database) is None
    sync(database, {name: 900}, restart="rolling", quiet=True)

    sync(database, {}, restart="rolling")
    assert database.restarts() == [(0, 2), (1, 2)]
    assert 900 not in [int(value) for value in database.values(name)]
    sync(database, {}, restart="rolling", quiet=True)


def test_a_playbook_that_is_killed_between_two_restarts_repeats_neither(new_database, sync, ansible, proxy):
    database = new_database("mysql", 2)
    options = database.options({"back_log": 900}, restart="rolling")

    def kill_after_it(request, forward):
        reply = forward()
        os.killpg(process.pid, signal.SIGKILL)
        # Ansible's worker may be in a process group of its own, and ends when it is turned away.
        proxy.on(lambda request: True, refusal(401))
        return reply

    play = ansible.write_play([{"kubeloop.core.parameter_sync": options}])
    proxy.on(lambda request: request.path.endswith("/eviction"), kill_after_it)
    process = ansible.start("ansible-playbook", play)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert claim_on(database)
    assert database.wait().restarts() == [(1, 1)]

    proxy.reset()
    sync(database, {"back_log": 900}, restart="rolling")
    assert database.restarts() == [(1, 1), (0, 1)]
    assert database.values("read_only") == [0, 1]
    database.query("CREATE DATABASE shop")
    eventually(lambda: database.query("SHOW DATABASES LIKE 'shop'", 1), "the replica to follow")
    sync(database, {"back_log": 900}, restart="rolling", quiet=True)


@pytest.mark.slow
def test_a_pod_that_does_not_come_back_stops_the_roll_and_gets_the_previous_file(new_database, sync):
    database = new_database("mysql", 2)
    sync(database, {"wait_timeout": 70})
    good, primary = database.file(), database.pod(0)["metadata"]["uid"]
    change = {"restart": "rolling", "unchecked_parameters": ["innodb_flush_method"], "fails": True}
    broken = {"wait_timeout": 70, "innodb_flush_method": "O_DIRCT"}

    assert "orders-1 keeps crashing" in sync(database, broken, **change)["msg"]
    assert (database.file(), claim_on(database)) == (good, None)
    assert database.wait().pod(0)["metadata"]["uid"] == primary
    assert sync(database, broken, quiet=True, **change).only["reason"] == "RestartFailed"

    assert steps(sync(database, broken, retry_stopped=True, check=True, **change | {"fails": False}))[-1][0] == "evict"
    assert sync(database, {"wait_timeout": 71}, restart="rolling").only["reason"] == "InSync"
    assert database.pod(0)["metadata"]["uid"] == primary


def test_a_pod_that_never_gets_ready_is_given_up_by_the_deadline(new_database, sync, cluster):
    database = new_database("postgresql", 2)
    stuck = {"updateStrategy": {"type": "OnDelete", "rollingUpdate": None}}
    annotate(database, {}, **stuck, template={"spec": {"nodeSelector": {"disk": "none"}}})
    eventually(lambda: len(cluster.list("apps/v1/ControllerRevision", database.namespace)) == 2)
    change = {"max_files_per_process": 900}
    assert sync(database, change, restart="rolling", wait=False).only["reason"] == "Restarting"
    assert sync(database, change, restart="rolling", wait=False, quiet=True).only["outcome"] == "waiting"

    message = sync(database, change, restart="rolling", fails=True, **later(minutes=11))["msg"]
    assert "10m after its restart, orders-1 is not ready" in message
    assert "max_files_per_process" not in database.file()
    assert database.pod(0)["status"]["message"].startswith("incarnation 1,")


@pytest.mark.slow
def test_a_pod_that_runs_with_the_bad_file_and_never_gets_ready_is_replaced(new_database, sync, cluster):
    database = new_database()
    first = database.pod()
    # The node's probe has no TLS.
    change, rolling = {"require_secure_transport": True, "back_log": 900}, {"restart": "rolling"}
    assert sync(database, change, wait=False, **rolling).only["reason"] == "Restarting"
    eventually(lambda: (database.pod() or first)["metadata"]["uid"] != first["metadata"]["uid"], "a new pod")
    unready = {"status": status_of(first, "unready", first["status"]["podIP"])}
    cluster.patch("Pod", database.namespace, "orders-0", unready, subresource="status")

    def turns_the_probe_away():
        try:
            database.query("SELECT 1")
        except pymysql.Error as error:
            return "insecure transport" in str(error)
        return False

    eventually(turns_the_probe_away, "the server to run with the file", 180)
    result = sync(database, change, fails=True, **rolling, **later(minutes=11))
    assert steps(result) == [("patch", "orders-conf"), ("evict", "orders-0")]
    assert (database.wait().values("require_secure_transport"), database.restarts()) == ([0], [(0, 2)])
    sync(database, change, fails=True, quiet=True, **rolling)


@pytest.mark.slow
def test_a_value_that_still_differs_after_a_restart_stops_the_roll(new_database, sync):
    database = new_database("mysql", 2, files={"later.cnf": "[mysqld]\nback_log = 77\n"})
    message = sync(database, {"back_log": 900}, restart="rolling", fails=True)["msg"]
    assert "orders-1 was restarted, and still does not have back_log = 900" in message
    sync(database, {"back_log": 900}, restart="rolling", fails=True, quiet=True)
    assert database.restarts() == [(1, 1)]

    write_key(database, "later.cnf", None)
    sync(database, {"back_log": 900}, restart="rolling", retry_stopped=True)
    assert database.values("back_log") == [900, 900]


@pytest.mark.slow
def test_a_primary_that_comes_back_read_only_is_not_called_done(new_database, sync):
    database = new_database("mysql", 2)
    write_key(database, "standby.cnf", "[mysqld]\nread_only = ON\n")
    change = {"skip_show_database": True}

    def has_restarted_both():
        sync(database, change, restart="rolling", wait=False)
        return len(database.wait().restarts()) == 2

    eventually(has_restarted_both)
    assert sync(database, change, restart="rolling", wait=False).only["reason"] == "Restarting"
    assert "no pod that takes writes" in sync(database, change, restart="rolling", fails=True, **later(hours=1))["msg"]


def test_an_edit_back_and_forth_during_a_roll_leaves_no_pod_behind(new_database, sync):
    database = new_database("postgresql", 2)
    sync(database, {"max_files_per_process": 900}, restart="rolling", wait=False)
    database.wait()
    sync(database, {"max_files_per_process": 1000}, restart="rolling")
    assert (database.values("max_files_per_process"), database.restarts()) == (["1000", "1000"], [(1, 2)])


def test_only_the_role_that_needs_it_restarts_and_all_means_together(new_database, run):
    orders, cache = new_database("postgresql", 3), new_database("postgresql", name="cache")
    options = orders.options({"max_files_per_process": 900}, restart="all")
    options["roles"] += cache.options({"work_mem": "8MB"}, name="cache", restart="rolling")["roles"]
    first = run("parameter_sync", **options, wait=False)
    assert [name for verb, name in steps(first) if verb == "evict"] == ["orders-2", "orders-1", "orders-0"]
    run("parameter_sync", **options)
    assert (sorted(orders.restarts()), cache.restarts()) == ([(0, 1), (1, 1), (2, 1)], [])
    assert cache.values("work_mem") == ["8MB"]


def test_a_deployments_pod_is_replaced_and_a_bare_pod_never_is(new_database, sync, cluster, namespace):
    database = new_database("postgresql", 0)
    template = cluster.get("StatefulSet", namespace, "orders")["spec"]["template"]
    template["metadata"] = {"labels": {"app": "single"}}
    cluster.create(deployment("single", namespace, template=template))
    cluster.create(manifest("v1", "Pod", "bare", namespace, {"app": "bare"}, spec=template["spec"]))
    cluster.wait_until_ready("Deployment", namespace, "single")
    change = {"max_files_per_process": 900}

    result = sync(database, change, role={"pod_selectors": ["app in (single, bare)"]}, restart="rolling")
    assert [name.startswith("single-") for verb, name in steps(result) if verb == "evict"] == [True]
    assert pending(result) == [("bare", ["max_files_per_process"])]
    assert "has no StatefulSet or Deployment" in result.only["message"]
    cluster.delete("Deployment", namespace, "single")
    cluster.delete("Pod", namespace, "bare")


def test_what_holds_a_restart_back(new_database, sync, cluster, namespace):
    database = new_database("postgresql", 2)

    def held_back(**more):
        result = sync(database, {"max_files_per_process": 900}, restart="rolling", wait=False, **more)
        assert database.restarts() == []
        assert "evict" not in dict(steps(result))
        return result

    saturday = {"restart_window": "Sat-Sun 02:00-05:00 Europe/Berlin", "now": "2025-03-07T23:00:00Z"}
    closed = held_back(**saturday)
    assert (closed.only["reason"], closed["requeue_after"], claim_on(database)) == ("OutsideRestartWindow", 7200, None)

    budget = {"minAvailable": 2, "selector": {"matchLabels": {"app": "orders"}}}
    cluster.create(manifest("policy/v1", "PodDisruptionBudget", "both", namespace, spec=budget))
    assert "PodDisruptionBudget" in held_back().only["message"]
    held_back(quiet=True)
    assert claim_on(database) is None

    kind = "policy/v1/PodDisruptionBudget"
    cluster.patch(kind, namespace, "both", {"spec": {"minAvailable": 1}})
    eventually(lambda: cluster.get(kind, namespace, "both")["status"]["disruptionsAllowed"])
    expires = (datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    annotate(database, {"kubeloop.io/claim": f'{{"holder": "Trial/tune", "expires": "{expires}"}}'})
    assert held_back().only["reason"] == "Claimed"

    annotate(database, {"kubeloop.io/claim": None, "kubeloop.io/paused": "parameter_sync"})
    assert held_back(quiet=True).only["outcome"] == "skipped"

    annotate(database, {"kubeloop.io/paused": None})
    sync(database, {"max_files_per_process": 900}, restart="rolling", **saturday | {"now": "2025-03-08T01:00:00Z"})
    assert database.restarts() == [(1, 1), (0, 1)]


def test_an_idled_database_is_deferred_without_a_claim(new_database, sync, cluster):
    database = new_database("postgresql")
    sync(database, {"max_files_per_process": 900})
    annotate(database, {"idling.amazee.io/idled": "true"}, replicas=0)
    eventually(lambda: not cluster.list("Pod", database.namespace))
    result = sync(database, {"max_files_per_process": 800}, restart="rolling")
    assert (result.only["outcome"], result.only["reason"], claim_on(database)) == ("waiting", "Idled", None)
    assert "max_files_per_process = '900'\n" in database.file()
    assert not re.search(r"\b800\b", database.file())


@pytest.mark.slow
def test_databases_restart_one_after_the_other_across_passes(new_database, run, cluster, namespace):
    databases = [new_database("postgresql", 2, name=name, wait=False) for name in ("one", "two", "three")]
    for database in databases:
        spec = database.wait().spec({"max_files_per_process": 900}, restart="rolling")
        cluster.create(ours("ParameterSet", database.name, namespace, spec))
    claimed = []

    def is_settled():
        result = run("parameter_sync", from_cluster={"namespaces": [namespace]}, wait=False, max_concurrent_restarts=2)
        claimed.append(sum(bool(claim_on(database)) for database in databases))
        return result["settled"]

    eventually(is_settled, seconds=180)
    assert max(claimed) == 2
    assert [database.restarts() for database in databases] == [[(1, 1), (0, 1)]] * 3
