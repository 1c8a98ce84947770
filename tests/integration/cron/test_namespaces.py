"""One schedule for several namespaces."""

import pytest

from tests.integration.cron.scenes import DONE_AT_ONCE, TEN, Parent, at, named, unix, volume_claim
from tests.sandbox.names import unique_name
from tests.sandbox.proxy import refusal


@pytest.fixture
def site(cluster, run, namespace, new_namespace):
    """Makes a parent in the admin namespace, and the two namespaces that it selects."""
    team = unique_name("team")

    def make(**spec):
        def as_admin(module, **arguments):
            return run(module, admin_namespace=namespace, **arguments)

        selected = sorted(new_namespace({"team": team}) for _ in range(2))
        return Parent(cluster, as_admin, namespace, namespaceSelectors=[f"team={team}"], **spec), *selected

    return make


def test_each_selected_namespace_has_its_own_children_policy_and_retention(site, cluster):
    parent, one, other = site(concurrencyPolicy="Forbid", retention={"historyCountLimit": 0})
    parent.reconcile()
    cluster.patch("ConfigMap", one, TEN, {"data": {"phase": "Done"}})
    assert f"ConfigMap {other}/{TEN} is still active" in parent.reconcile("10:10")["warnings"][0]
    assert [cluster.names("ConfigMap", each) for each in (one, other, parent.namespace)] == [named("10:10"), [TEN], []]
    assert parent.status["triggerHistory"][0]["leftOut"] == [other]
    assert not parent.reconcile("10:11")["changed"]


def test_items_of_one_name_are_proved_and_expected_apart(site, cluster, proxy):
    claims, steps = {"kind": "PersistentVolumeClaim", "all": True}, [{"template": DONE_AT_ONCE}]
    parent, one, other = site(forEach=claims, template=DONE_AT_ONCE, then=steps, expectSuccessWithin="15m")
    cluster.create_all([volume_claim("data", each) for each in (one, other)])
    parent.reconcile()
    proxy.on(lambda request: request.method == "POST" and other in request.path, refusal(403))
    parent.reconcile("10:16", fails=True)
    assert parent.status["lastSuccesses"] == [
        {"item": f"{one}/data", "lastSuccessfulTime": at("10:10")},
        {"item": f"{other}/data", "lastSuccessfulTime": at("10:00"), "overdue": True},
    ]
    proxy.reset()
    parent.reconcile("10:17")
    proved = [cluster.names("ConfigMap", each, "kubeloop.io/proof=passed") for each in (one, other)]
    assert proved == [[f"rep-data-{unix(clock)}" for clock in ("10:00", "10:10")]] * 2


def test_a_namespace_that_is_paused_is_left_alone(site, cluster):
    parent, one, other = site(template=DONE_AT_ONCE, retention={"historyCountLimit": 1})
    parent.reconcile()
    cluster.patch("Namespace", None, one, {"metadata": {"annotations": {"kubeloop.io/paused": "cron_anything"}}})
    parent.reconcile("10:10")
    assert [cluster.names("ConfigMap", each) for each in (one, other)] == [[TEN], named("10:10")]


def test_one_that_may_not_be_read_fails_the_task_and_holds_up_no_other(site, cluster, proxy):
    parent, one, other = site()
    proxy.on(lambda request: request.path.endswith(f"{one}/configmaps"), refusal(403))
    assert one in parent.reconcile(fails=True)["msg"]
    assert [cluster.names("ConfigMap", each) for each in (one, other)] == [[], [TEN]]
