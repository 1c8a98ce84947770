"""The manual's commands, on a cluster of their own: first without CRDs, then installed, then as one of a fleet."""

import json
import socket

import pytest

from tests.integration.harness import Modules
from tests.integration.patching.scenes import later
from tests.manual import commands_in, example
from tests.sandbox.control_plane import ControlPlane
from tests.sandbox.objects import config_map, manifest, ours
from tests.sandbox.playbooks import Ansible
from tests.sandbox.proxy import Proxy

pytestmark = pytest.mark.slow
HOW_TO = "docs/how-to/see-what-is-going-on.md"
HOURLY = {"schedule": "@every 1h", "template": config_map("copy") | {"metadata": {}}}
ODD_TEXT = "{{ 6 * 7 }} \x1b[2J<b>bold</b>"


def viewer_token(cluster):
    rbac, user = "rbac.authorization.k8s.io", "system:serviceaccount:shop:viewer"
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "shop", "name": "viewer"}],
    }
    cluster.create(manifest("v1", "ServiceAccount", "viewer", "shop"))
    cluster.create(manifest(f"{rbac}/v1", "ClusterRoleBinding", "viewer", **binding))
    cluster.wait_until_allowed(user, "list", "configmaps", None)
    return cluster.token_of("shop", "viewer")


def test_a_viewer_sees_records_then_an_installation_then_a_fleet(tmp_path):
    with ControlPlane() as control_plane, Proxy(control_plane.cluster) as proxy, socket.socket() as unanswered:
        cluster, run = control_plane.cluster, Modules(proxy)
        for name in ("shop", "shop-preview"):
            cluster.create_namespace(name)
        token = viewer_token(cluster)
        admin = Ansible(tmp_path, K8S_AUTH_HOST=proxy.url, K8S_AUTH_API_KEY=cluster.token)
        viewer = Ansible(tmp_path, K8S_AUTH_HOST=proxy.url, K8S_AUTH_API_KEY=token)

        def report(*place):
            return json.loads(tmp_path.joinpath("status-report", *place, "status.json").read_text())

        (whole,), (without_crds,) = commands_in(HOW_TO, "Ask"), commands_in(HOW_TO, "Without CRDs")
        run("cron_anything", name="backup", namespace="shop", **HOURLY)
        assert "NOT PROVED TO BE WELL: 1 well." in viewer.command(*whole)
        assert [each["cause"] for each in report()["unknown"]] == ["not_installed"]
        assert "ALL IS WELL: 1 well. The loop is alive." in viewer.command(*without_crds)

        leap_day = {
            "install_runner": "cronjob",
            "install_image": "example.org/kubeloop",
            "install_schedule": "0 0 29 2 *",
        }
        admin.playbook("kubeloop.core.install", **leap_day)
        cluster.wait_until_allowed("system:serviceaccount:shop:viewer", "list", "trials", None, "kubeloop.io")
        succeeded = {"status": {"lastSuccessfulTime": later(0)["now"]}}
        cluster.patch("CronJob", "kubeloop-system", "kubeloop", succeeded, subresource="status")
        cluster.create(ours("Trial", "odd", "shop", {"experimentRef": {"name": "gone"}}))
        failure = {"type": "Ready", "status": "False", "reason": "Failed", "message": ODD_TEXT}
        cluster.patch("Trial", "shop", "odd", {"status": {"conditions": [failure]}}, subresource="status")
        (record,) = cluster.names("ConfigMap", "shop", "kubeloop.io/record")
        cluster.patch("ConfigMap", "shop", record, {"data": {"subject": "CronAnything.kubeloop.io/shop/{{ 6 * 7 }}"}})
        (gate,) = commands_in(HOW_TO, "Use it in a script, a play or AWX")
        output = viewer.command(*gate, fails=True, ANSIBLE_SHOW_CUSTOM_STATS="true")
        assert "{{ 6 * 7 }}  [2J<b>bold</b>" in output
        assert "\x1b" not in output
        assert "CronJob kubeloop-system/kubeloop last succeeded" in output
        assert (report()["unknown"], report()["loop"]["state"]) == ([], "alive")
        assert [each["message"] for each in report()["subjects"] if each["name"] == "odd"] == [ODD_TEXT]
        assert "&lt;b&gt;bold" in (tmp_path / "status-report/status.html").read_text()
        stats = json.loads(output.partition("RUN: ")[2].splitlines()[0])["kubeloop_status"]["localhost"]
        assert {each["name"] for each in stats["next"]} == {"odd", "{{ 6 * 7 }}"}
        assert stats == {key: value for key, value in report().items() if key != "subjects"}
        assert (
            "{{ 6 * 7 }}"
            in viewer.tasks(example(HOW_TO, "Use it in a script, a play or AWX")).partition("[Name what")[2]
        )

        unanswered.bind(("127.0.0.1", 0))
        hosts = {"up": proxy.url, "down": f"http://127.0.0.1:{unanswered.getsockname()[1]}"}
        inventory = {name: {"kubeloop_connection": {"host": url, "api_key": token}} for name, url in hosts.items()}
        (tmp_path / "fleet.yml").write_text(json.dumps({"all": {"hosts": inventory}}))
        viewer.command(*whole, "-i", "fleet.yml", fails=True)
        assert (report("up")["cluster"], report("up")["verdict"], report("down")["verdict"]) == (
            "up",
            "trouble",
            "unknown",
        )
        assert "Cannot reach the API server" in report("down")["unknown"][0]["message"]
