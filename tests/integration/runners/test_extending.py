"""The guide for contributors, followed in a copy of the checkout: each addition takes only the edits that it names."""

import shutil
import sys
import textwrap

import pytest
import yaml

from tests.manual import commands_in, example
from tests.sandbox.objects import deployment, free_form_crd, ours
from tests.sandbox.playbooks import Ansible
from tests.sandbox.processes import CHECKOUT

GUIDE = "docs/contributing/adding-a-controller.md"
ROOMS = ("spec.py", "state.py", "observe.py", "decide.py", "act.py", "report.py", "controller.py")


def insert_before(path, mark, text):
    before, found, after = path.read_text().partition(mark)
    assert found
    path.write_text(before + text + found + after)


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    root = tmp_path_factory.mktemp("collections")
    copy = root / "ansible_collections/kubeloop/core"
    for folder in ("deploy", "extensions", "meta", "playbooks", "plugins", "roles", "tools"):
        shutil.copytree(CHECKOUT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(CHECKOUT / "galaxy.yml", copy)
    shared = copy / "plugins/module_utils"
    (shared / "_floors").mkdir()
    for room in ROOMS:
        (shared / "_floors" / room).write_text(example(GUIDE, room, "python"))
    (copy / "roles/install/files/rules/replica_floor.yml").write_text(example(GUIDE, "Grant its rights"))
    row = textwrap.indent(example(GUIDE, "Register it", "python"), "    ")
    insert_before(copy / "tools/registry.py", ")\n# These stand on", row)
    insert_before(shared / "_workloads/kinds.py", "WORKLOAD_KINDS = ", example(GUIDE, "Add a workload kind", "python"))
    (shared / "_parameters/engines/percona.py").write_text(example(GUIDE, "Add a database engine", "python"))
    Ansible(copy, PYTHONPATH=root).command(sys.executable, "-m", "tools.generate")
    return copy


@pytest.fixture
def ansible(ansible, extended):
    ansible.environment["ANSIBLE_COLLECTIONS_PATH"] = str(extended.parents[2])
    return ansible


def load(path):
    return yaml.safe_load(path.read_text())


def test_a_controller_is_registered_in_one_place(ansible, extended, cluster, namespace):
    cluster.install_crds(load(extended / "roles/install/files/crds/replicafloors.yml"))
    cluster.create_all([deployment("web", namespace), ours("ReplicaFloor", "floor", namespace, {"minimum": 3})])
    assert "changed=0" in ansible.playbook("kubeloop.core.reconcile", reconcile_namespaces=namespace)

    (command,) = commands_in(GUIDE)
    command = [part.replace("shop", namespace) for part in command]
    assert "Workloads raised to 3: 1." in ansible.command(*command)
    assert cluster.get("Deployment", namespace, "web")["spec"]["replicas"] == 3
    status = cluster.get("kubeloop.io/v1alpha1/ReplicaFloor", namespace, "floor")["status"]
    assert (status["floor"].keys(), status["conditions"][0]["status"]) == ({"format", "lastRaisedAt"}, "True")
    assert "changed=0" in ansible.command(*command)

    assert "The fewest replicas" in ansible.command("ansible-doc", "kubeloop.core.replica_floor")
    assert "replica_floor" in load(extended / "meta/runtime.yml")["action_groups"]["k8s"]
    assert "ReplicaFloor" in [watch["kind"] for watch in load(extended / "deploy/operator/watches.yaml")]
    ansible.playbook("kubeloop.core.install", "--check", install_controllers="replica_floor", install_crds=False)


def test_a_workload_kind_is_added_in_one_file(ansible, extended, cluster, namespace, prometheus):
    kind = "apps.kruise.io/v1alpha1/CloneSet"
    cluster.install_crds(free_form_crd(*kind.split("/"), "clonesets", subresources={"status": {}}))
    cluster.create(deployment("web", namespace, 3) | {"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSet"})

    ansible.tasks([{"kubeloop.core.idle_namespace": {"namespace": namespace, "state": "idled"}}])
    assert cluster.get(kind, namespace, "web")["spec"]["replicas"] == 0

    patch = {"target_ref": {"kind": "CloneSet", "name": "web"}, "type": "merge", "patch": {"spec": {"paused": False}}}
    once = {"namespace": namespace, "wait": False}
    output = ansible.tasks(
        [
            {"kubeloop.core.idle_namespace": once | {"state": "awake"}},
            {"kubeloop.core.patch_apply": once | {"name": "fix", "patches": [patch]}},
            {"kubeloop.core.analytics_round": once | {"prometheus": {"url": prometheus.url}}},
        ],
        "-v",
    )
    assert cluster.get(kind, namespace, "web")["spec"]["replicas"] == 3
    assert f"CloneSet {namespace}/web: its controller has not yet seen the latest change" in output
    assert '"kind": "CloneSet"' in output.partition("analytics_round]")[2]
    for module in ("idle_namespace", "patch_apply", "analytics_round"):
        assert ["clonesets"] in [
            rule["resources"] for rule in load(extended / f"roles/install/files/rules/{module}.yml")
        ]


def test_a_database_engine_is_added_in_one_file(ansible, extended, new_database):
    database = new_database("mysql")
    options = database.options({"max_connections": 321})
    options["database"]["engine"] = "percona"
    ansible.tasks([{"kubeloop.core.parameter_sync": options}])
    assert database.values("max_connections") == [321]
    assert "- percona" in (extended / "roles/install/files/crds/parametersets.yml").read_text()
