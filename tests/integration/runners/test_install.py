import base64
import json
import re
import shlex

import pytest
import yaml

from tests.manual import commands_in, text_of
from tests.sandbox.control_plane import ControlPlane, our_crds
from tests.sandbox.objects import deployment, ours
from tests.sandbox.operator import WATCHES, watch_of
from tests.sandbox.playbooks import Ansible
from tests.sandbox.processes import eventually, free_port
from tests.sandbox.proxy import Proxy
from tools.peers import PEERS

TIMER = "docs/how-to/run-on-a-timer.md"
RBAC = "rbac.authorization.k8s.io/v1"
CRD = "apiextensions.k8s.io/v1/CustomResourceDefinition"
OURS = "kubeloop.io/object-set=kubeloop-system"


@pytest.fixture(scope="module")
def control_plane():
    """A cluster of its own, without our CRDs."""
    with ControlPlane(run_workloads=False) as started:
        yield started


@pytest.fixture(scope="module")
def cluster(control_plane):
    control_plane.cluster.create_namespace("shop")
    return control_plane.cluster


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster) as started:
        yield started


def test_from_an_empty_cluster_to_a_cronjob_and_back(ansible, cluster, control_plane, proxy, run, tmp_path):
    (install,) = commands_in(TIMER, "As a Kubernetes CronJob")
    (remove,) = commands_in("docs/how-to/uninstall.md", "Remove the runner")
    output = ansible.playbook("kubeloop.core.reconcile", fails=True)
    assert "Install the CRDs: ansible-playbook kubeloop.core.install" in output
    ansible.command(*install, "--check")
    assert proxy.writes == []

    ansible.command(*install)
    assert cluster.names(CRD) == sorted(definition["metadata"]["name"] for definition in our_crds())
    proxy.reset()
    assert "changed=0" in ansible.command(*install)
    assert proxy.writes == []

    cluster.create(deployment("web", "shop", replicas=2))
    cluster.create(ours("IdlePolicy", "always", "shop", {"downtime": "always"}))
    pod = cluster.get("CronJob", "kubeloop-system", "kubeloop")["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    (tmp_path / "vars.json").write_bytes(
        base64.b64decode(cluster.get("Secret", "kubeloop-system", "kubeloop")["data"]["vars.json"])
    )
    kubeconfig = control_plane.write_kubeconfig(
        "runner", cluster.token_of("kubeloop-system", pod["serviceAccountName"])
    )
    runner = Ansible(tmp_path, K8S_AUTH_KUBECONFIG=kubeconfig)
    runner.command(*(part.replace("/etc/kubeloop", str(tmp_path)) for part in pod["containers"][0]["command"]))
    assert cluster.get("Deployment", "shop", "web")["spec"]["replicas"] == 0

    (unit,) = re.findall(r"ExecStart=/opt/kubeloop/bin/(.*)", text_of(TIMER, "As a systemd timer"))
    assert "changed=0" in runner.command(*shlex.split(unit))

    assert "[WARNING]: Asleep, or not yet awake: Namespace shop." in ansible.command(*remove)
    assert cluster.get("Deployment", "shop", "web")["spec"]["replicas"] == 0
    assert cluster.names("CronJob", selector=OURS) == cluster.names(f"{RBAC}/ClusterRole", selector=OURS) == []
    assert cluster.names("IdlePolicy", "shop") == ["always"]

    assert "did not install" not in ansible.command(*remove, "-e", "install_remove_crds=true")
    assert all(definition["metadata"].get("deletionTimestamp") for definition in cluster.list(CRD))

    # No node runs here, so the pods never become ready. Their count is back all the same.
    eventually(lambda: not cluster.list(CRD), "CRDs to go")
    assert "not ready" in ansible.command(*remove, "-e", "install_release=true install_release_timeout=1")
    web = cluster.get("Deployment", "shop", "web")
    assert web["spec"]["replicas"] == 2
    assert "kubeloop" not in json.dumps([web, cluster.get("Namespace", None, "shop")])


def test_narrower_settings_take_the_wider_rights_away(ansible, cluster):
    (operator,) = commands_in("docs/how-to/run-under-the-operator.md")
    (narrow,) = commands_in("roles/install/README.md")
    assert commands_in("docs/how-to/let-tenants-in.md") == [narrow]
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    ansible.command(*operator, "-e", "install_crds=false")
    cluster.patch("Namespace", None, "kubeloop-system", {"metadata": {"labels": restricted}})
    template = cluster.get("Deployment", "kubeloop-system", "kubeloop")["spec"]["template"]
    pod = {"kind": "Pod", "metadata": {"name": "admitted"}, "spec": template["spec"]}
    cluster.request("POST", cluster.path("Pod", "kubeloop-system"), pod, dryRun="All")
    assert len(cluster.names(f"{RBAC}/ClusterRoleBinding", selector=OURS)) == 2

    ansible.command(*narrow, "-e", "install_crds=false")
    assert (
        cluster.names("Deployment", "kubeloop-system")
        == cluster.names(f"{RBAC}/ClusterRoleBinding", selector=OURS)
        == []
    )
    assert [each["metadata"]["namespace"] for each in cluster.list(f"{RBAC}/RoleBinding", selector=OURS)] == ["shop"]
    (role,) = cluster.list(f"{RBAC}/ClusterRole", selector=OURS)
    assert "secrets" not in json.dumps(role["rules"])


def test_pods_may_be_patched_only_where_that_is_asked_for(ansible, cluster):
    def patchable(**variables):
        ansible.playbook("kubeloop.core.install", install_crds=False, **variables)
        rules = cluster.get(f"{RBAC}/ClusterRole", None, "kubeloop:kubeloop-system")["rules"]
        return {resource for rule in rules if "patch" in rule["verbs"] for resource in rule["resources"]}

    assert patchable(install_in_place=True) - patchable() == {"pods", "pods/resize"}


def test_the_operators_finalizer_is_used_only_where_it_can_always_be_taken_off(ansible, cluster, run):
    (operator,) = commands_in("docs/how-to/run-under-the-operator.md")
    eventually(lambda: not any("deletionTimestamp" in each["metadata"] for each in cluster.list(CRD)), "CRDs to go")
    ansible.command(*operator)
    runner = "system:serviceaccount:kubeloop-system:kubeloop"
    cluster.wait_until_allowed(runner, "update", "idlepolicies", "shop", "kubeloop.io")
    policy = ours("IdlePolicy", "held", "shop", {"downtime": "always"})
    policy["metadata"]["finalizers"] = [watch_of("IdlePolicy")["finalizer"]["name"], "example.org/theirs"]
    cluster.create(policy)
    wake = {"api_version": policy["apiVersion"], "kind": "IdlePolicy", "finalizer": policy["metadata"]["finalizers"][0]}
    run.without_writes("object_set", label="another-installation", objects=[], drop_finalizers=[wake])

    ansible.command(*operator, "-e", "install_namespaces=shop install_crds=false")
    assert cluster.get("IdlePolicy", "shop", "held")["metadata"]["finalizers"] == ["example.org/theirs"]
    (container,) = cluster.get("Deployment", "kubeloop-system", "kubeloop")["spec"]["template"]["spec"]["containers"]
    assert container["args"][-1] == "--watches-file=/etc/kubeloop/watches.yaml"
    watches = base64.b64decode(cluster.get("Secret", "kubeloop-system", "kubeloop")["data"]["watches.yaml"])
    shipped = yaml.safe_load(WATCHES.read_text())
    assert yaml.safe_load(watches) == [{key: each[key] for key in each.keys() - {"finalizer"}} for each in shipped]


@pytest.mark.skipif(not PEERS.exists(), reason="awx.awx is not unpacked; `make pytest` does that")
def test_the_modules_of_awx_accept_the_templates_and_the_schedule(ansible):
    """There is no AWX at the address, so each module gets past its argument checks and no further."""
    ansible.environment |= {
        "ANSIBLE_COLLECTIONS_PATH": str(PEERS),
        "CONTROLLER_HOST": f"http://127.0.0.1:{free_port()}",
        "CONTROLLER_OAUTH_TOKEN": "unused",
    }
    role = {"name": "kubeloop.core.install", "apply": {"ignore_errors": True}}
    settings = {"install_runner": "awx", "install_crds": False, "install_namespaces": "shop", "install_awx_minutes": 2}
    settings["install_reconcile_vars"] = {"reconcile_until": "4m"}
    output = ansible.tasks([{"ansible.builtin.include_role": role}], "-vvv", **settings)
    assert len(re.findall(r'"msg": .*Connection refused', output)) == 3, "two templates and a schedule"
    assert "ignored=2" in output, "nothing else failed"
    assert '"default": "cron_anything\\nidle_namespace\\n' in output
    assert '"pass_interval": "2m"' in output
    assert "FREQ=MINUTELY;INTERVAL=2" in output

    # AWX refuses a schedule that leaves a required question out, or answers a multiple choice with text.
    def first(argument):
        return json.JSONDecoder().raw_decode(output.partition(f'"{argument}": ')[2])[0]

    answers, questions = first("extra_data"), {each["variable"]: each for each in first("survey_spec")["spec"]}
    assert answers == {
        "reconcile_namespaces": "shop",
        "reconcile_controllers": questions["reconcile_controllers"]["choices"],
        "reconcile_until": "4m",
    }
    assert {name: each["required"] for name, each in questions.items()} == dict.fromkeys(answers, True)


@pytest.mark.parametrize(
    ("setting", "told"),
    [
        ("install_runner=cronjob", "install_image"),
        ("'{\"install_namespaces\": []}'", "never means the whole cluster"),
        ("install_namespaces=shop,stoer,stroe", "No such namespace: stoer, stroe."),
        ("install_release=true", "it needs install_state=absent"),
        ("'install_state=absent install_release=true install_namespaces='", "never means the whole cluster"),
        ("'install_state=absent install_release=true install_namespaces=stoer'", "No such namespace: stoer."),
        ("install_controller=cron_anything", "Did you mean install_controllers?"),
        ("'install_namespaces=shop, default'", "-e ends a value at a space"),
    ],
)
def test_bad_settings_write_nothing(ansible, proxy, setting, told):
    assert told in ansible.command("ansible-playbook", "kubeloop.core.install", "-e", *shlex.split(setting), fails=True)
    assert proxy.writes == []
