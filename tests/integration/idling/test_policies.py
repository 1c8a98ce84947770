"""IdlePolicy objects: who wins, what each kind of run touches, their status, and a tenant's limits."""

import pytest
import yaml

from tests.integration.idling.environment import ASLEEP, AWAKE, MODULE, OFFICE, POOLS, at
from tests.sandbox.objects import deployment, manifest, ours
from tests.sandbox.processes import CHECKOUT, eventually

ALWAYS, NEVER = {"downtime": "always"}, {"downtime": "never"}


@pytest.fixture
def admin(new_environment, run):
    environment = new_environment()
    run.defaults["admin_namespace"] = environment.name
    return environment


@pytest.fixture
def new_member(new_environment, team):
    return lambda: new_environment(labels=team[0]).add(deployment("web"))


def status(environment, name):
    found = environment.get(name, "IdlePolicy")["status"]
    (ready,) = found["conditions"]
    return found | {"ready": (ready["status"], ready["reason"]), "message": ready["message"]}


def test_precedence_is_the_same_in_every_kind_of_run(admin, team, new_member):
    own, named, selected = members = [new_member() for number in range(3)]
    admin.add_policy("a-selects", namespaceSelectors=[team[1]], **ALWAYS)
    admin.add_policy("b-selects", namespaceSelectors=[team[1]], **NEVER)
    admin.add_policy("z-names", namespaces=[own.name, named.name], **NEVER)
    own.add_policy("mine", **ALWAYS)
    own.add_policy("mine-too", **NEVER)

    result = admin.task(from_cluster={})
    assert [each.counts()["web"] for each in members] == [0, 1, 0]
    winners = [f"{own.name}/mine", f"{admin.name}/z-names", f"{admin.name}/a-selects"]
    assert [result.entry(each.name)["policy"] for each in members] == winners
    counted = status(admin, "a-selects")
    assert [counted[key] for key in ("namespaces", "asleep", "overruled", "observedGeneration")] == [1, 1, 2, 1]
    assert (counted["ready"], status(own, "mine-too")["overruledBy"]) == (("True", "Reconciled"), winners[:1])

    runs = [{"namespaces": [each.name, *more]} for each in members for more in ([], [admin.name])]
    runs += [{"namespaces": [admin.name], "name": name} for name in ("a-selects", "b-selects", "z-names")]
    runs += [{"namespaces": [own.name], "name": "mine-too"}, {"namespaces": [admin.name]}, {}]
    for wanted in runs:
        admin.quiet_task(from_cluster=wanted)
    assert selected.counts() == {"web": 0}


@pytest.mark.parametrize("with_admin", [False, True])
def test_a_run_on_a_namespace_applies_the_admins_policy_there_alone(admin, team, new_member, proxy, with_admin):
    here, there = new_member(), new_member()
    admin.add_policy("all", namespaceSelectors=[team[1]], **ALWAYS)
    admin.task(from_cluster={"namespaces": [here.name] + [admin.name] * with_admin})
    assert (here.counts(), there.counts()) == ({"web": 0}, {"web": 1})
    assert "status" not in admin.get("all", "IdlePolicy")
    discovery_or_named = [each for each in proxy.requests if "/namespaces/" in each.path or "limit" not in each.query]
    assert discovery_or_named == proxy.requests


def test_a_run_on_a_policy_touches_only_what_that_policy_wins(admin, team, new_member, reef):
    won, lost = new_member(), new_member()
    admin.add_policy("all", namespaceSelectors=[team[1]], **ALWAYS)
    lost.add_policy("mine", **ALWAYS)
    reef.trigger("force-idled")
    admin.task(from_cluster={"namespaces": [admin.name], "name": "all"})
    assert (won.counts(), lost.counts(), reef.counts()) == ({"web": 0}, {"web": 1}, AWAKE)


@pytest.mark.parametrize("change", ["deleted", "relabelled", "emptied"])
def test_a_namespace_that_loses_its_rule_wakes(admin, team, new_member, change):
    member = new_member()
    admin.add_policy("all", namespaceSelectors=[team[1]], **ALWAYS)
    member.task(**member.alone)
    if change == "deleted":
        admin.cluster.delete("IdlePolicy", admin.name, "all")
    elif change == "relabelled":
        member.label({"team": None})
    else:
        admin.patch("all", {"spec": {"downtime": None}}, "IdlePolicy")
    member.task(**member.alone)
    assert member.counts() == {"web": 1}


def test_what_a_task_idled_is_left_asleep_by_a_pass_over_policies(reef):
    reef.task(**ALWAYS)
    assert reef.quiet_task(**reef.alone).only["reason"] == "Downtime"


@pytest.mark.parametrize("hold", ["fault", "pause"])
def test_a_broken_or_paused_policy_keeps_its_namespace_from_its_rivals(admin, team, new_member, hold):
    held, other = new_member(), new_member()
    admin.add_policy("all", namespaceSelectors=[team[1]], **ALWAYS)
    held.add_policy("mine", uptime="Mon-Fri 08:00-99:99" if hold == "fault" else "never")
    if hold == "pause":
        held.annotate({"kubeloop.io/paused": "true"}, "mine", "IdlePolicy")
    held.trigger("force-idled")
    admin.task(from_cluster={}, fails=hold == "fault")
    assert (held.counts(), other.counts(), held.triggers()) == ({"web": 1}, {"web": 0}, {"force-idled"})
    if hold == "fault":
        assert status(held, "mine")["ready"] == ("False", "InvalidSpec")
        assert status(held, "mine")["message"].startswith("spec.uptime: in the time span")
    admin.quiet_task(from_cluster={}, fails=hold == "fault")


def test_a_broken_policy_wakes_nothing_itself_and_does_not_stop_the_unidle_label(admin, team, new_member):
    member = new_member()
    admin.add_policy("all", namespaceSelectors=[team[1]], **ALWAYS)
    member.task(**member.alone)
    admin.patch("all", {"spec": {"namespaceSelectors": ["team in ("]}}, "IdlePolicy")
    member.quiet_task(**member.alone)
    member.trigger("unidle")
    member.task(**member.alone)
    assert member.counts() == {"web": 1}


def test_a_failed_namespace_and_a_wake_in_progress_show_in_the_status(empty):
    empty.add(deployment("web", image="app:unready")).add_policy("hours", uptime=OFFICE)
    empty.task(**empty.alone, now=at("Tue", "20:00"))
    assert empty.task(**empty.alone, wait=False, now=at("Wed", "08:00"))["requeue_after"] == 5
    assert status(empty, "hours")["ready"] == ("False", "InProgress")
    empty.annotate({"kubeloop.io/downtime": "soon"})
    empty.task(**empty.alone, wait=False, fails=True, now=at("Wed", "08:01"))
    assert status(empty, "hours")["ready"] == ("False", "NamespaceFailed")


@pytest.mark.slow
def test_the_state_of_an_object_stands_and_yields_to_a_wake_for_a_while(reef):
    reef.add_policy("off", state="idled")
    reef.task(**reef.alone, now=at("Tue", "10:00"))
    reef.trigger("unidle")
    reef.task(**reef.alone, now=at("Tue", "11:00"))
    assert reef.quiet_task(**reef.alone, now=at("Tue", "11:59")).entry(reef.name)["state"] == "awake"
    reef.task(**reef.alone, now=at("Tue", "12:00"))
    assert reef.counts() == ASLEEP
    for state, counts in (("auto", AWAKE), ("scaled", ASLEEP), ("auto", ASLEEP), ("awake", AWAKE), ("idled", ASLEEP)):
        reef.patch("off", {"spec": {"state": state}}, "IdlePolicy")
        reef.task(**reef.alone, now=at("Tue", "13:00"))
        assert reef.counts() == counts, state


def test_an_admin_policy_that_selects_nothing_says_how_triggers_are_served(admin, reef):
    admin.add_policy("triggers", excludeWorkloads=["queue"])
    reef.trigger("force-idled")
    reef.task(**reef.alone)
    assert reef.counts() == {"web": 0, "queue": 2}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"namespaces": ["default"]}, "may reach only that namespace"),
        ({"scaleKinds": [{"apiVersion": POOLS[0]["api_version"], "kind": "Pool"}]}, "add it to allowed_kinds"),
        ({"traffic": {"query": "up"}}, "a query can read about every namespace"),
    ],
)
def test_a_tenant_reaches_no_further_than_its_namespace(empty, spec, message):
    empty.add(deployment("web")).add_policy("greedy", state="idled", **spec)
    assert message in empty.task(**empty.alone, fails=True)["msg"]
    assert (empty.counts(), status(empty, "greedy")["ready"]) == ({"web": 1}, ("False", "NotPermitted"))


def test_a_tenants_selector_and_default_kinds_are_narrowed(team, new_member):
    home, neighbour = new_member(), new_member()
    home.add_policy("wide", namespaceSelectors=[team[1]], state="idled")
    home.task(from_cluster={}, allowed_kinds=["CronJob"])
    assert home.counts() == {"web": 1}
    home.task(from_cluster={})
    assert (home.counts(), neighbour.counts()) == ({"web": 0}, {"web": 1})


def test_one_bad_manifest_fails_alone(reef, new_member):
    other = new_member()
    policies = [ours("IdlePolicy", "bad", other.name, {"uptme": OFFICE}), ours("IdlePolicy", "good", reef.name, ALWAYS)]
    assert "Did you mean uptime?" in reef.task(definition=policies, fails=True)["msg"]
    assert (reef.counts(), other.counts()) == (ASLEEP, {"web": 1})


def test_shards_divide_the_namespaces_and_agree_on_the_status(admin, team, new_member):
    members = [new_member() for number in range(4)]
    admin.add_policy("all", namespaceSelectors=[team[1]], **ALWAYS)
    results = [admin.task(**admin.alone, shard=shard) for shard in ("1/2", "2/2", "1/2")]
    done = [entry["name"] for result in results[:2] for entry in result["reconciled"] if entry["kind"] == "Namespace"]
    assert sorted(done) == sorted(each.name for each in members)
    assert status(admin, "all")["asleep"] == 4
    admin.quiet_task(**admin.alone, shard="2/2")


def test_a_role_in_the_namespace_is_enough_and_hidden_rivals_wake_nothing(admin, team, new_member, cluster):
    member = new_member()
    rules = yaml.safe_load((CHECKOUT / "roles/install/files/rules/idle_namespace.yml").read_text())
    rules.append({"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]})
    rbac, account = "rbac.authorization.k8s.io", {"kind": "ServiceAccount", "name": "runner", "namespace": member.name}
    role = {"apiGroup": rbac, "kind": "Role", "name": "runner"}
    member.add(manifest("v1", "ServiceAccount", "runner"), manifest(f"{rbac}/v1", "Role", "runner", rules=rules))
    member.add(manifest(f"{rbac}/v1", "RoleBinding", "runner", roleRef=role, subjects=[account]))
    limited = member.alone | {"api_key": cluster.token_of(member.name, "runner")}
    eventually(lambda: not member.task(**limited, fails=None)["failed"], "the binding to take effect")

    admin.add_policy("all", namespaceSelectors=[team[1]], **ALWAYS)
    member.task(**member.alone)
    member.quiet_task(**limited)
    member.trigger("unidle")
    member.task(**limited)
    assert (member.counts(), member.triggers()) == ({"web": 1}, set())


@pytest.mark.slow
def test_requests_grow_only_with_the_work(new_environment, team, run, proxy):
    members = [new_environment(labels=team[0]) for number in range(12)]
    for member in members:
        member.add(deployment("web"))
    task = {"namespace_selectors": [team[1]], "concurrency": 1, **ALWAYS}
    run(MODULE, **task)
    assert len(proxy.writes) == 12 * len(("Deployment", "Namespace", "Event"))
    reads_by_namespace = {each.path.split("/namespaces/")[1][:13] for each in proxy.requests if is_narrow_read(each)}
    assert len(reads_by_namespace) <= 3
    run.without_writes(MODULE, **task)
    assert len(proxy.requests) <= 31
    assert [each for each in proxy.requests if is_narrow_read(each)] == []


def is_narrow_read(request):
    return request.method == "GET" and "/namespaces/" in request.path
