"""The event source on a real API server. A watch keeps order, so a later change proves an earlier one ignored."""

import asyncio
import json

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._base.errors import Problem
from ansible_collections.kubeloop.core.plugins.module_utils._kube import watching
from tests.integration.events.scenes import (
    FORCE_IDLED,
    UNIDLE,
    Source,
    account_with_documented_rights,
    environment,
    mark,
    replicas,
    run_source,
    schedule,
)
from tests.integration.harness import Modules
from tests.sandbox.control_plane import ControlPlane, our_crds
from tests.sandbox.objects import deployment, free_form_crd, manifest, ours
from tests.sandbox.processes import eventually
from tests.sandbox.proxy import Proxy, refusal

pytestmark = pytest.mark.slow
JINJA = "{{ 6 * 7 }}"


@pytest.fixture(scope="module")
def plane():
    """Its own, since the source watches all of it, and its API server is killed."""
    with ControlPlane(our_crds(), run_workloads=False) as started:
        started.cluster.create_namespace("kubeloop-system")
        yield started


@pytest.fixture
def modules(plane):
    with Proxy(plane.cluster) as proxy:
        yield Modules(proxy)


def as_account(plane, account):
    return str(plane.write_kubeconfig("account", plane.cluster.token_of("default", account)))


def test_each_trigger_is_noticed_with_a_role_in_one_namespace(plane, caplog):
    cluster = plane.cluster
    here, elsewhere = environment(cluster), environment(cluster)
    kubeconfig = as_account(plane, account_with_documented_rights(cluster, [here]))
    steps = [
        ("CronAnything/snap", lambda: cluster.create(schedule("snap", here))),
        ("CronAnything/snap", lambda: cluster.patch("CronAnything", here, "snap", {"spec": {"schedule": JINJA}})),
        (
            "CronAnything/snap",
            lambda: mark(cluster, "CronAnything", here, "snap", annotations={"kubeloop.io/run-now": JINJA}),
        ),
        ("CronAnything/snap", lambda: cluster.delete("CronAnything", here, "snap")),
        ("Deployment/web", lambda: mark(cluster, "Deployment", here, "web", labels={"kubeloop.io/request": "wake"})),
        (f"Namespace/{here}", lambda: mark(cluster, "Namespace", None, here, labels={UNIDLE: "true"})),
        (
            f"Namespace/{here}",
            lambda: mark(cluster, "Namespace", None, here, annotations={"kubeloop.io/paused": JINJA}),
        ),
        (f"Namespace/{here}", lambda: mark(cluster, "Namespace", None, here, annotations={"kubeloop.io/paused": None})),
    ]
    with Source(kubeconfig=kubeconfig, namespaces=here) as source:
        assert (source.first["cause"], source.first["objects"], source.first["namespaces"]) == ("start", [], [here])
        cluster.create(schedule("other", elsewhere))
        for named, step in steps:
            step()
            event = source.next()
            assert [f"{each['kind']}/{each['name']}" for each in event["objects"]] == [named]
            assert "6 * 7" not in json.dumps(event)
    assert "(403)" not in caplog.text


def test_nothing_that_a_pass_writes_asks_for_another(plane, modules):
    cluster, name = plane.cluster, environment(plane.cluster)

    def make_a_pass():
        for module in ("cron_anything", "idle_namespace"):
            modules(module, from_cluster={"namespaces": [name]}, wait=False)

    cluster.create(ours("IdlePolicy", "nights", name, {"uptime": "always"}))
    trial = {"apiVersion": "kubeloop.io/v1alpha1", "kind": "Trial", "spec": {}}
    spec = {"schedule": "@yearly", "template": trial}
    cluster.create(ours("CronAnything", "patch", name, spec, annotations={"kubeloop.io/run-now": "once"}))
    requests = [
        (("Namespace", None, name), {FORCE_IDLED: "true"}, 0),
        (("Deployment", name, "web"), {"kubeloop.io/request": "wake"}, 1),
        (("Deployment", name, "web"), {"kubeloop.io/request": "sleep"}, 0),
    ]
    for number, (target, labels, size) in enumerate(requests):
        mark(cluster, *target, labels=labels)
        with Source(kubeconfig=str(plane.kubeconfig)) as source:
            make_a_pass()
            assert replicas(cluster, name) == size
            last = f"last-{number}"
            barriers = [
                manifest("v1", "Namespace", last),
                deployment(last, last, labels={"kubeloop.io/request": "wake"}),
                schedule(last, last),
                *(ours(kind, last, last, {}) for kind in ("IdlePolicy", "Trial")),
            ]
            named = {f"{cluster.create(each)['kind']}/{last}" for each in barriers}
            assert source.named_until(*named) == named
    assert len(cluster.list("Trial", name)) == 1


def test_a_receipt_sets_the_alarm_and_no_change_during_a_pass_is_lost(plane, modules):
    cluster, name = plane.cluster, environment(plane.cluster)

    def answer(event, **ending):
        receipt = {key: event[key] for key in ("ticket", "receipt_namespace")}
        return modules("pass_receipt", wait_timeout=None, **receipt, **ending)

    with Source(kubeconfig=str(plane.kubeconfig), receipts=True) as source:
        assert answer(source.first, requeue_after=1)["changed"]
        assert not answer(source.first, requeue_after=1)["changed"]
        due = source.next()
        assert due["cause"] == "due"
        cluster.create_all([schedule(f"snap-{number}", name) for number in range(10)])
        answer(due)
        named = []
        while len(named) < 10:
            event = source.next()
            named += [each["name"] for each in event["objects"]]
            answer(event)
        assert sorted(named) == [f"snap-{number}" for number in range(10)]
        assert "is not a ticket" in answer(due | {"ticket": JINJA}, fails=True)["msg"]


def test_receipts_go_to_a_namespace_that_exists_and_are_obeyed_unasked(plane, modules):
    cluster = plane.cluster
    first, second = sorted(environment(cluster) for _ in range(2))
    with Source(kubeconfig=str(plane.kubeconfig), namespaces=["absent", first, second]) as source:
        assert source.first["receipt_namespace"] == first
        mark(cluster, "Namespace", None, first, labels={"seen": "once-the-watch-is-open"})
        source.next()
        cluster.delete("Namespace", None, first)
        mark(cluster, "Namespace", None, first, labels={"seen": "after-the-deletion"})
        event = source.next()
        assert event["receipt_namespace"] == second
        modules("pass_receipt", wait_timeout=None, ticket=event["ticket"], receipt_namespace=second, requeue_after=1)
        assert source.next()["cause"] == "due"


def test_a_kind_and_a_right_that_come_later_are_picked_up(plane, monkeypatch, caplog):
    monkeypatch.setattr(watching, "_LOOK_AGAIN_SECONDS", 1)
    cluster, name = plane.cluster, environment(plane.cluster)
    account = account_with_documented_rights(cluster, [name])
    group = "analysis.crane.io"
    with Source(kubeconfig=as_account(plane, account), namespaces=[name], upstream=[f"{group}/v1alpha1"]) as source:
        cluster.install_crds(free_form_crd(group, "v1alpha1", "Analytics", "analytics"))
        complaint = f"Cannot follow Analytics objects in {name} (403). Grant the verb watch on them."
        eventually(lambda: complaint in caplog.messages, "the refusal")
        rule = {"apiGroups": [group], "resources": ["analytics"], "verbs": ["watch"]}
        addition = [{"op": "add", "path": "/rules/-", "value": rule}]
        cluster.patch("rbac.authorization.k8s.io/v1/Role", name, account, addition, "json")
        cluster.create(manifest(f"{group}/v1alpha1", "Analytics", "sizes", name, spec={}))
        assert source.named_until("Analytics/sizes") == {"Analytics/sizes"}
    assert caplog.messages.count(complaint) == 1


def test_nothing_is_missed_across_a_restart_of_the_api_server_and_a_new_token(plane, caplog):
    cluster, name = plane.cluster, environment(plane.cluster)
    old, new = (account_with_documented_rights(cluster, [name]) for _ in range(2))
    cluster.create(schedule("gone", name))
    with Source(kubeconfig=as_account(plane, old), namespaces=[name]) as source:
        cluster.delete("ServiceAccount", "default", old)
        with plane.api_server_down():
            eventually(lambda: any("Cannot" in each for each in caplog.messages), "the outage to be noticed")
        # Its token is void now, so it can see none of this as it happens.
        cluster.delete("CronAnything", name, "gone")
        mark(cluster, "Namespace", None, name, labels={UNIDLE: "true"})
        mark(cluster, "Deployment", name, "web", labels={"kubeloop.io/request": "wake"})
        as_account(plane, new)
        missed = {"CronAnything/gone", f"Namespace/{name}", "Deployment/web"}
        assert source.named_until(*missed) == missed
        cluster.create(schedule("later", name))
        assert source.named_until("CronAnything/later") == {"CronAnything/later"}


def test_a_source_that_could_never_get_a_receipt_does_not_start(plane):
    kubeconfig = as_account(plane, account_with_documented_rights(plane.cluster, []))
    with pytest.raises(Problem, match=r"Cannot follow Event objects in kubeloop-system \(403\)"):
        asyncio.run(run_source(asyncio.Queue(), {"kubeconfig": kubeconfig, "receipts": True}))


def test_it_asks_for_metadata_only(plane, modules):
    proxy = modules.proxy
    with Source(host=proxy.url, api_key=plane.cluster.token):
        eventually(lambda: any("watch" in each.query for each in proxy.requests), "a watch")
    assert all("as=PartialObjectMetadata" in each.headers["Accept"] for each in proxy.requests)
    assert {each.query["labelSelector"] for each in proxy.requests if "/apps/" in each.path} == {"kubeloop.io/request"}


def test_a_watch_that_is_told_to_wait_goes_on_without_a_new_list(plane, modules, caplog):
    proxy = modules.proxy
    proxy.on(lambda each: each.path.endswith("/trials") and "watch" in each.query, refusal(429), times=1)

    def verbs():
        return ["watch" if "watch" in each.query else "list" for each in proxy.requests if "/trials" in each.path]

    with Source(host=proxy.url, api_key=plane.cluster.token):
        eventually(lambda: verbs().count("watch") > 1, "the second watch")
    assert verbs()[verbs().index("watch") + 1] == "watch"
    assert "(429)" not in caplog.text
