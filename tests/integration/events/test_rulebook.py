"""The shipped rulebook under the real ansible-rulebook."""

import shlex
import time

import pytest
import yaml

from tests.integration.events.scenes import (
    FORCE_IDLED,
    PAGE,
    UNIDLE,
    account_with_documented_rights,
    environment,
    mark,
    replicas,
    schedule,
)
from tests.integration.harness import Modules
from tests.manual import example, examples_in
from tests.sandbox.control_plane import ControlPlane, our_crds
from tests.sandbox.objects import deployment, ours
from tests.sandbox.playbooks import Ansible
from tests.sandbox.processes import CHECKOUT, eventually
from tests.sandbox.proxy import Proxy
from tests.sandbox.rulebook import COMMAND, RULEBOOK_BIN, Rulebook

pytestmark = [
    pytest.mark.neighbours,
    pytest.mark.skipif(not RULEBOOK_BIN.exists(), reason="the rulebook stack is not built; `make test-rest` builds it"),
]


@pytest.fixture
def plane():
    with ControlPlane(our_crds()) as started:
        started.cluster.create_namespace("kubeloop-system")
        yield started


def test_the_manuals_rulebook_runs_from_the_tarball_with_a_role_and_evaluates_nothing(plane, tmp_path):
    ansible, cluster, canary = Ansible(tmp_path), plane.cluster, tmp_path / "evaluated"
    ansible.command("ansible-galaxy", "collection", "build", CHECKOUT)
    installed = {"ANSIBLE_COLLECTIONS_PATH": tmp_path / "collections", "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false"}
    ansible.command("ansible-galaxy", "collection", "install", *tmp_path.glob("*.tar.gz"), **installed)
    assert shlex.split(example(PAGE, "Start it", "sh").splitlines()[-1]) == COMMAND
    inventory, variables = examples_in(PAGE, "Start it")
    names = yaml.safe_load(variables)["changes_namespaces"]
    for name in names:
        cluster.create_namespace(name)
    cluster.create(deployment("web", "shop"))
    mark(cluster, "Namespace", None, "shop", labels={FORCE_IDLED: "true"})
    token = cluster.token_of("default", account_with_documented_rights(cluster, names))
    jinja = f"{{{{ lookup('pipe', 'touch {canary}') }}}}"

    with Rulebook(plane.write_kubeconfig("account", token), inventory, variables, **installed) as rulebook:
        rulebook.wait_until(lambda: rulebook.ended, "the first pass")
        assert (replicas(cluster, "shop"), "failed=0" in rulebook.output) == (0, True), rulebook.output
        mark(cluster, "Namespace", None, "shop", labels={UNIDLE: "true"})
        rulebook.wait_until(lambda: replicas(cluster, "shop") == 1, "the wake")

        # The bad schedule fails every pass from here on. A label cannot hold braces, but a template's can.
        cluster.create(schedule("bad", "shop", jinja, annotations={"kubeloop.io/run-now": jinja}))
        mark(cluster, "Namespace", None, "search", annotations={"kubeloop.io/awake-until": jinja})
        labelled = schedule("labelled", "search", annotations={"kubeloop.io/run-now": "once"})
        labelled["spec"]["template"]["metadata"] = {"labels": {"note": jinja}}
        cluster.create(labelled)
        cluster.create(schedule("soon", "shop", "@every 4s"))
        rulebook.wait_until(lambda: cluster.list("Job", "shop") and "due" in rulebook.causes, "the slot")
        rulebook.wait_until(lambda: cluster.list("Event", "search", "kubeloop.io/pass-failed=true"), "a receipt")
        rulebook.wait_until(lambda: "lookup(" in rulebook.output, "the text to be shown as it is")
        assert not canary.exists()
        assert "(403)" not in rulebook.output


def test_a_rulebook_that_writes_no_receipt_gets_every_change_on_a_bare_cluster():
    own = example(PAGE, "In a rulebook of your own")
    with ControlPlane(run_workloads=False) as bare, Rulebook(bare.kubeconfig, own=own) as rulebook:
        rulebook.wait_until(lambda: "start: []" in rulebook.output, "the start")
        for name in ("shop", "search"):
            bare.cluster.create_namespace(name)
            rulebook.wait_until(lambda name=name: f"'{name}'" in rulebook.output, "the change")
        assert "retry:" not in rulebook.output


def at_rest(plane):
    """Fill the cluster with sleeping namespaces, schedules and running workloads, none of which needs a pass."""
    cluster = plane.cluster
    asleep, awake = ([environment(cluster, env=kind) for _ in range(3)] for kind in ("preview", "production"))
    spec = {"namespaceSelectors": ["env=preview"], "downtime": "always", "gracePeriod": 0}
    cluster.create(ours("IdlePolicy", "previews", "kubeloop-system", spec))
    for name in awake:
        cluster.create(schedule("nightly", name))
        cluster.wait_until_ready("Deployment", name, "web")
    with Proxy(cluster) as proxy:

        def has_settled():
            results = [Modules(proxy)(module, from_cluster={}) for module in ("cron_anything", "idle_namespace")]
            return all(each["settled"] for each in results)

        eventually(has_settled, "the cluster to settle")
    assert [replicas(cluster, name) for name in asleep + awake] == [0, 0, 0, 1, 1, 1]


def test_a_quiet_cluster_gets_no_playbook_but_the_timers(plane):
    at_rest(plane)
    # Work that is under way would ask for its next pass after five seconds.
    with Rulebook(plane.kubeconfig, variables={"changes_interval": "6s"}) as rulebook:
        rulebook.wait_until(lambda: rulebook.ended >= 2, "two passes")
        assert rulebook.causes[:2] == ["start", "timer"], rulebook.output
        assert "failed=1" not in rulebook.output


@pytest.mark.soak
@pytest.mark.timeout(1200)
def test_ten_quiet_minutes_run_no_playbook_but_the_timers(plane):
    at_rest(plane)
    with Rulebook(plane.kubeconfig) as rulebook:
        rulebook.wait_until(lambda: rulebook.ended, "the first pass")
        time.sleep(600)
        rulebook.wait_until(lambda: rulebook.ended >= 3, "the timer's second pass")
        assert rulebook.causes == ["start", "timer", "timer"], rulebook.output
        assert rulebook.output.count("failed=0") == 3
