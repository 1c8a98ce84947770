"""The whole collection on the installed Ansible and Kubernetes libraries, and the oldest and newest that we support."""

import json
import re

import pytest

from tests.sandbox.objects import ours
from tests.sandbox.shop import AFTER, BEFORE, TEXT


@pytest.fixture(
    params=[
        pytest.param("current", marks=pytest.mark.quick),
        *(pytest.param(name, marks=pytest.mark.versions) for name in ("oldest", "newest")),
    ]
)
def ansible(request, ansible, stack):
    ansible.environment["PATH"] = stack(request.param, ansible.environment["PATH"])
    return ansible


def test_the_shop_is_rehearsed_reconciled_and_left_alone(ansible, shop, proxy, prometheus):
    settings = {"reconcile_namespaces": shop.declare().namespaces, "reconcile_prometheus": prometheus.url}
    rehearsal = ansible.playbook("kubeloop.core.reconcile", "--check", "--diff", **settings, reconcile_until="settled")
    rehearsed = set(re.findall(r"(?m)^(?:check|open): (\w+) \S+: would ", rehearsal))
    assert rehearsed >= {"CronAnything", "Namespace", "ParameterSet", "Trial", "Analytics"}, rehearsal
    assert (shop.state(), proxy.writes) == (BEFORE, [])

    output = ansible.playbook("kubeloop.core.reconcile", **settings, reconcile_until="settled")
    assert (shop.state(), shop.unready()) == (AFTER, [])
    assert "WARNING" not in output

    proxy.reset()
    assert "changed=0" in ansible.playbook("kubeloop.core.reconcile", **settings)
    assert proxy.writes == []


def test_files_work_as_ordinary_modules_too(ansible, shop, proxy, prometheus, control_plane):
    """A task's environment keeps a module from running in-process, as a remote host would."""
    (ansible.folder / "files").mkdir()
    (ansible.folder / "files/shop.json").write_text(json.dumps(shop.manifests()))
    play = """
- hosts: localhost
  gather_facts: false
  environment: {K8S_AUTH_KUBECONFIG: "{{ kubeconfig }}", K8S_AUTH_HOST: ""}
  roles: [kubeloop.core.reconcile]
"""
    settings = {"reconcile_src": "shop.json", "reconcile_prometheus": prometheus.url}
    ansible.tasks(play, **settings, kubeconfig=str(control_plane.kubeconfig))
    assert shop.state() | {"advised": None} == AFTER | {"advised": None}
    assert proxy.requests == [], "the task's environment must win over the controller's"


@pytest.mark.slow
def test_text_from_the_cluster_is_never_evaluated_and_the_other_roles_run(ansible, cluster, namespace, prometheus):
    cluster.create(
        ours(
            "CronAnything", "bad", namespace, {"schedule": TEXT, "template": {"apiVersion": "v1", "kind": "ConfigMap"}}
        )
    )
    output = ansible.playbook("kubeloop.core.reconcile", reconcile_namespaces=[namespace], fails=True)
    assert output.count(TEXT) >= 2, "once in the summary and once in the failure"
    assert "'42'" not in output

    ansible.playbook(
        "kubeloop.core.install", "--check", install_runner="operator", install_image="example.org/kubeloop"
    )
    ansible.playbook("kubeloop.core.rightsize", rightsize_namespaces=[namespace], rightsize_prometheus=prometheus.url)
