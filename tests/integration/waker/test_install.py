"""The role install with the waker. The other tests here run on its cluster-wide form."""

import shlex
import subprocess
import sys

import pytest
import yaml

from tests.integration.waker.previews import HOME, STATE, ask, install
from tests.manual import commands_in, example, examples_in
from tests.sandbox.names import unique_name
from tests.sandbox.playbooks import Ansible
from tests.sandbox.processes import Processes, clean_environment, free_port
from tests.sandbox.serving_pods import WakerPods

pytestmark = pytest.mark.slow
HOW_TO = "docs/how-to/wake-on-request.md"
RBAC = "rbac.authorization.k8s.io/v1"


def test_a_waker_for_some_namespaces_from_its_installation_to_its_removal(control_plane, relay, run, new_preview):
    cluster, home = relay.cluster, unique_name("system")
    preview, beyond = new_preview().with_site(), new_preview().with_site()
    beyond.sleep()
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.create_namespace(home, restricted)
    settings = {"install_namespace": home, "install_namespaces": preview.name, "install_waker_replicas": 1}
    install(control_plane, **settings, **yaml.safe_load(example(HOW_TO, "Keep scanners and monitors from waking it")))
    run.defaults |= {"api_key": cluster.token_of(home, "kubeloop"), "admin_namespace": home}

    with WakerPods(cluster, home) as wakers:
        waker = wakers.run(wakers.pods()[0])
        preview.sleep()
        assert preview.known_to(waker).diverted() == {"web": [waker]}
        assert ask(waker, beyond.host).status == 404
        assert ask(waker, preview.host, **{"X-Forwarded-For": "192.0.2.9, 198.51.100.1"}).headers[STATE] == "ignored"
        assert ask(waker, preview.host).status == 200
        preview.wait_until_released()
        assert [each for each in relay.refusals if wakers.token in each.headers["Authorization"]] == []
    preview.sleep()

    install(control_plane, **settings, install_waker=False)
    assert (preview.diverted(), list(beyond.diverted())) == ({}, ["web"])
    assert cluster.names("Deployment", home) == []
    assert cluster.names(f"{RBAC}/ClusterRole", selector=f"kubeloop.io/object-set={home}") == [f"kubeloop:{home}"]
    preview.task(state="idled")
    assert preview.is_released()


def test_the_waker_may_do_no_more_than_wake(cluster):
    roles = (
        cluster.get(f"{RBAC}/ClusterRole", None, f"kubeloop:{HOME}:waker{end}") for end in ("", "-home", "-namespaces")
    )
    rights = {
        (verb, kind) for role in roles for rule in role["rules"] for verb in rule["verbs"] for kind in rule["resources"]
    }
    assert {right for right in rights if right[0] not in ("get", "list", "watch", "patch")} == {
        ("create", "events"),
        ("delete", "endpointslices"),
    }
    assert not {kind for verb, kind in rights} & {"*", "secrets", "configmaps"}
    assert not {kind for verb, kind in rights if verb == "patch"} & {"ingresses", "httproutes", "pods", "services"}


def test_the_command_in_the_manual_is_accepted_and_one_without_an_image_is_not(control_plane, tmp_path):
    ansible, (command,) = Ansible(tmp_path, K8S_AUTH_KUBECONFIG=control_plane.kubeconfig), commands_in(HOW_TO)
    assert "rollout status deployment/kubeloop-waker" in ansible.command(
        *command, "--check", "-e", "install_crds=false"
    )
    assert "install_image: the waker needs one" in ansible.playbook(
        "kubeloop.core.install", install_waker=True, fails=True
    )


def test_the_command_by_hand_finds_its_cluster_and_needs_no_pod(control_plane, cluster, preview):
    ((*command, _),), port = map(shlex.split, examples_in("docs/reference/waker.md", "Settings", "sh")), free_port()
    command = [sys.executable, *command[1:], f"127.0.0.1:{port}"]

    def logged_in_as(namespace, account):
        return clean_environment(
            KUBECONFIG=str(control_plane.write_kubeconfig(account, cluster.token_of(namespace, account)))
        )

    ended = subprocess.run(command, env=logged_in_as("default", "default"), capture_output=True, text=True)
    assert (ended.returncode, "Traceback" in ended.stderr, "Grant that permission" in ended.stderr) == (1, False, True)

    preview.sleep()
    with Processes() as running:
        waker = running.start("waker", command, env=logged_in_as(HOME, "kubeloop-waker"))
        running.wait_until_up(waker, lambda: "Listening" in running.log("waker"))
        assert ask("127.0.0.1", preview.host, "POST", port=port, body=b"x").json()["namespace"] == preview.name
        preview.wait_until_released()
