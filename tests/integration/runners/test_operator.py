"""The operator's entry points: through ansible-runner always, and under the real binary where it is on PATH."""

import base64
import os
import shutil
import time
from datetime import UTC, datetime

import pytest

from tests.sandbox.control_plane import ControlPlane, our_crds
from tests.sandbox.objects import deployment, manifest, ours
from tests.sandbox.operator import WATCHES, run_for, watch_of
from tests.sandbox.playbooks import Ansible
from tests.sandbox.processes import CHECKOUT, eventually
from tests.sandbox.proxy import Proxy, refusal
from tests.sandbox.shop import AFTER, TEXT, Shop

pytestmark = pytest.mark.neighbours

MARKER = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"labels": {"tick": "yes"}}}
ADMIN = "kubeloop-system"


@pytest.fixture
def operator_run(ansible, stack, prometheus):
    """Start a run for one object as the operator does."""
    ansible.environment["PATH"] = stack("oldest", ansible.environment["PATH"])

    def run(obj, *flags, fails=False, **settings):
        return run_for(ansible, obj, {"reconcile_prometheus": prometheus.url, **settings}, *flags, fails=fails)

    return run


def test_a_run_reconciles_its_own_object_and_asks_to_come_back(operator_run, shop):
    objects = {each["kind"]: each for each in shop.cluster.create_all(shop.manifests())}
    assert 0 < operator_run(objects["CronAnything"]).requeue_after <= 600
    assert len(shop.unready()) == 4
    for kind in ("IdlePolicy", "ParameterSet", "Trial", "Analytics"):
        operator_run(objects[kind])
    assert shop.state() == AFTER


def test_a_bad_spec_goes_to_the_status_and_does_not_fail_the_run(operator_run, cluster, namespace):
    bad = cluster.create(ours("CronAnything", "bad", namespace, {"schedule": TEXT, "template": MARKER}))
    assert operator_run(bad).requeue_after is None
    (ready,) = cluster.get("CronAnything", namespace, "bad")["status"]["conditions"]
    assert (ready["status"], TEXT in ready["message"]) == ("False", True)


def test_a_namespace_run_serves_its_trigger_unless_it_is_not_this_runners(operator_run, cluster, new_namespace):
    name = new_namespace({"idling.amazee.io/force-idled": "true"})
    cluster.create(deployment("web", name))
    for installed_for, replicas in ((f"{name}-2,other", 1), ([name], 0)):
        operator_run(cluster.get("Namespace", None, name), reconcile_namespaces=installed_for)
        assert cluster.get("Deployment", name, "web")["spec"]["replicas"] == replicas


def test_neither_the_settings_nor_the_object_are_logged_at_any_verbosity(operator_run, cluster, namespace, prometheus):
    spec = {"traffic": {"quietFor": "1h"}, "excludeWorkloads": ["from-the-spec"]}
    policy = cluster.create(ours("IdlePolicy", "quiet", namespace, spec))
    run = operator_run(
        policy, "-vvvvv", reconcile_prometheus={"url": prometheus.url, "username": "a", "password": "swordfish"}
    )
    assert cluster.get("IdlePolicy", namespace, "quiet")["status"]["namespaces"] == 1
    assert [text for text in ("swordfish", "from-the-spec") if text in run.output] == []
    assert run.requeue_after is None, "the timekeeper looks at its traffic"


def test_only_the_timekeeper_shows_a_live_loop(operator_run, cluster, namespace, tmp_path):
    textfile = tmp_path / "kubeloop.prom"
    sinks = {"reconcile_metrics": {"textfile": str(textfile)}, "reconcile_sink_timeout": "1m"}
    bad = cluster.create(ours("CronAnything", "bad", namespace, {"schedule": TEXT, "template": MARKER}))
    operator_run(bad, **sinks)
    assert ('name="bad"' in textfile.read_text(), "last_success" in textfile.read_text()) == (True, False)
    operator_run(cluster.get("Namespace", None, "kube-system"), reconcile_namespaces=[namespace], **sinks)
    assert "kubeloop_last_success_timestamp_seconds" in textfile.read_text()


def test_a_misspelt_setting_stops_the_operator(operator_run, cluster, namespace, proxy):
    run = operator_run(cluster.get("Namespace", None, "kube-system"), reconcile_namespace=namespace, fails=True)
    assert ("Did you mean reconcile_namespaces?" in run.output, proxy.requests) == (True, [])


def test_a_deleted_namespace_does_not_stop_the_pass_for_the_others(operator_run, cluster, namespace, proxy):
    cluster.create_all([deployment("web", namespace), ours("IdlePolicy", "always", namespace, {"downtime": "always"})])
    proxy.on(lambda request: "/namespaces/deleted/" in request.path, lambda request, forward: refusal(403))
    operator_run(cluster.get("Namespace", None, "kube-system"), reconcile_namespaces=[namespace, "deleted"])
    assert cluster.get("Deployment", namespace, "web")["spec"]["replicas"] == 0


def test_200_namespaces_share_one_timer_and_wake_when_their_policy_is_deleted(stack, tmp_path):
    with ControlPlane(our_crds(), run_workloads=False) as control_plane, Proxy(control_plane.cluster) as proxy:
        cluster, names = control_plane.cluster, [f"preview-{number}" for number in range(200)]
        ansible = Ansible(tmp_path, K8S_AUTH_HOST=proxy.url, K8S_AUTH_API_KEY=cluster.token)
        ansible.environment["PATH"] = stack("oldest", ansible.environment["PATH"])
        cluster.create_all(manifest("v1", "Namespace", name, labels={"env": "preview"}) for name in (ADMIN, *names))
        cluster.create_all(deployment("web", name, 2) for name in names)
        policy = ours("IdlePolicy", "all", ADMIN, {"downtime": "always", "namespaceSelectors": ["env=preview"]})
        policy["metadata"]["finalizers"] = [watch_of("IdlePolicy")["finalizer"]["name"]]
        cluster.create(policy)

        def replicas():
            return [each["spec"]["replicas"] for each in cluster.list("Deployment")]

        assert run_for(ansible, cluster.get("Namespace", None, "kube-system"), {}).requeue_after == 60
        assert replicas() == [0] * 200

        # Each of those writes is an event. The file is moved on, since a loaded machine may take the whole minute.
        (due,) = tmp_path.glob("ansible-home/tmp/kubeloop-pass-due")
        assert time.time() - 240 < int(due.read_text()) <= time.time() + 60
        due.write_text(str(int(time.time()) + 600))
        proxy.reset()
        assert run_for(ansible, cluster.get("Namespace", None, names[0]), {}).requeue_after is None
        assert proxy.requests == []

        cluster.delete("IdlePolicy", ADMIN, "all")
        assert run_for(ansible, cluster.get("IdlePolicy", ADMIN, "all"), {}).requeue_after is None
        assert replicas() == [2] * 200


@pytest.fixture
def real_operator(stack, prometheus, tmp_path):
    """The binary on a cluster of its own, with the arguments, settings and rights that the role install gives it."""
    binary = shutil.which("ansible-operator")
    if not binary:
        pytest.skip("ansible-operator is not on PATH")
    with ControlPlane(our_crds()) as control_plane:
        cluster, settings = control_plane.cluster, {"reconcile_prometheus": prometheus.url}
        ansible = Ansible(tmp_path, K8S_AUTH_KUBECONFIG=control_plane.kubeconfig)
        ansible.playbook(
            "kubeloop.core.install",
            install_runner="operator",
            install_image="kubeloop",
            install_reconcile_vars=settings,
        )
        (container,) = cluster.get("Deployment", "kubeloop-system", "kubeloop")["spec"]["template"]["spec"][
            "containers"
        ]
        (tmp_path / "vars.json").write_bytes(
            base64.b64decode(cluster.get("Secret", "kubeloop-system", "kubeloop")["data"]["vars.json"])
        )
        environment = Ansible(tmp_path).environment | {
            "KUBECONFIG": str(
                control_plane.write_kubeconfig("operator", cluster.token_of("kubeloop-system", "kubeloop"))
            ),
            "KUBELOOP_HOME": str(CHECKOUT),
            "KUBELOOP_VARS": str(tmp_path / "vars.json"),
            "PATH": stack("oldest", os.environ["PATH"]),
        }
        command = [binary, "run", f"--watches-file={WATCHES}", *container["args"], "--health-probe-bind-address=0"]
        control_plane.start("operator", command, env=environment)
        yield control_plane


@pytest.mark.timeout(600)
def test_under_the_real_operator(real_operator, prometheus):
    cluster = real_operator.cluster
    for name in ("operated", "operated-preview", "triggered"):
        cluster.create_namespace(name)
    cluster.create(deployment("web", "triggered"))
    shop = Shop(cluster, prometheus, "operated", "operated-preview").declare()
    cluster.patch("Namespace", None, "triggered", {"metadata": {"labels": {"idling.amazee.io/force-idled": "true"}}})
    eventually(lambda: shop.state() == AFTER and not shop.unready(), "an object of each kind to be reconciled", 240)
    eventually(lambda: cluster.get("Deployment", "triggered", "web")["spec"]["replicas"] == 0, "the trigger label")

    # The deadline makes the slot fail if the operator is not back on time.
    slot = datetime.fromtimestamp((time.time() + 80) // 60 * 60, UTC)
    once = {"schedule": f"{slot:%M %H %d %m} *", "template": MARKER, "triggerDeadlineSeconds": 15}
    cluster.create(ours("CronAnything", "once", "operated", once))
    (child,) = eventually(lambda: cluster.list("ConfigMap", "operated", "tick"), "the slot to fire with no edit", 120)
    assert datetime.fromisoformat(child["metadata"]["creationTimestamp"]) >= slot
    assert "ownerReferences" not in child["metadata"]

    def is_quiet():
        runs = real_operator.log("operator").count("Ansible-runner exited")
        time.sleep(20)
        return runs > 0 and real_operator.log("operator").count("Ansible-runner exited") == runs

    eventually(is_quiet, "the operator to fall quiet between the timekeeper's passes", 180)
    errors = [line[:400] for line in real_operator.log("operator").splitlines() if '"level":"error"' in line]
    assert not errors, "\n".join(errors)
