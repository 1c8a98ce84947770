"""The whole way out, by the manual's commands, from a cluster on which every controller has worked."""

import json
import subprocess
import sys

import pytest

from tests.integration.harness import Modules
from tests.integration.idling.environment import ingress
from tests.integration.meeting.scenes import FRONT, Site
from tests.integration.patching.scenes import image, patch
from tests.manual import commands_in
from tests.sampling import SOAK
from tests.sandbox import demo
from tests.sandbox.dumps import dump, traces
from tests.sandbox.installing import SOURCES
from tests.sandbox.objects import config_map, job_template, ours, workload
from tests.sandbox.playbooks import Ansible
from tests.sandbox.processes import CHECKOUT, eventually
from tests.sandbox.proxy import Proxy

PAGE = "docs/how-to/uninstall.md"


def add_subjects_without_objects(site, folder):
    site.cluster.create_namespace(site.namespace)
    site.deploy("web", "cart")
    site.create(workload("DaemonSet", "agent"), ingress())
    site.scale_to(2)
    site(patch(FRONT, image("unready")), name="canary", batch_size=1, wait=False)
    site.sleep(ingress={})
    schedule = {"schedule": "0 0 1 1 *", "template": job_template(), "runNow": "first", "cascadeDelete": True}
    (folder / "export.json").write_text(json.dumps(ours("CronAnything", "export", site.namespace, schedule)))
    site.run("cron_anything", src=str(folder / "export.json"))


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_nothing_of_ours_is_left_but_the_backups(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "REPORTS", tmp_path / "reports")
    (remove,) = commands_in(PAGE, "Remove the runner")
    rehearse, release = commands_in(PAGE, "Release the cluster")
    (remove_crds,) = commands_in(PAGE, "Delete the CRDs")
    with demo.sandbox() as (control_plane, prometheus, shop), Proxy(control_plane.cluster) as proxy:
        cluster = control_plane.cluster
        ansible = Ansible(tmp_path, K8S_AUTH_HOST=proxy.url, K8S_AUTH_API_KEY=cluster.token)
        cluster.patch("CronAnything", "shop", "backup", {"spec": {"cascadeDelete": True}})
        demo.show(control_plane, prometheus, shop)
        if SOAK:
            demo.show_a_search(control_plane)
        site = Site(cluster, Modules(proxy), "files")
        add_subjects_without_objects(site, tmp_path)
        backups = {title for title in dump(cluster) if title.startswith("Job ")}
        (backup,) = cluster.list("Job", "shop")
        decoy = config_map("no-child", "shop")
        decoy["metadata"]["ownerReferences"] = cluster.list("Recommendation", "shop")[0]["metadata"]["ownerReferences"]
        cluster.create(decoy)

        warned = " ".join(ansible.command(*remove).split())
        assert "[WARNING]: Asleep, or not yet awake: Namespace files, Namespace shop-preview. Run with" in warned
        assert "[WARNING]: Rollouts that are neither proved nor taken back: ConfigMap files/kubeloop-trial-c" in warned
        assert f"collector delete: ConfigMap shop/no-child, Job shop/{backup['metadata']['name']}." in warned

        proxy.reset()
        foreseen = ansible.command(*rehearse)
        assert proxy.writes == []
        lines = "Trial files/canary: ", "Namespace files: It would be released then", "Namespace shop: "
        assert [each for each in lines if each not in foreseen] == []

        site.edit("agent", {"metadata": {"annotations": {"kubeloop.io/paused": "true"}}}, "DaemonSet")
        refused = ansible.command(*remove_crds, "-e", "install_release_timeout=3", fails=True)
        assert "Namespace files: Paused: DaemonSet files/agent. Remove the annotation" in refused
        assert "Trial files/canary: Taken back on Deployment files/cart." in refused
        assert (len(site.stored()), cluster.names("CronAnything")) == (5, ["backup"])

        site.edit("agent", {"metadata": {"annotations": {"kubeloop.io/paused": None}}}, "DaemonSet")
        assert "children kept: 1" in ansible.command(*remove_crds)
        eventually(lambda: not cluster.get("ConfigMap", "shop", "no-child"), "the garbage collector")
        eventually(lambda: not cluster.read("/apis/kubeloop.io/v1alpha1"), "the CRDs to go")
        eventually(lambda: "APIService v1alpha1.kubeloop.io" not in traces(cluster), "their group to go")
        left = traces(cluster)
        assert set(left) == backups, left
        assert [job["metadata"].get("ownerReferences") for job in cluster.list("Job")] == [None, None]
        assert (site.count(), site.tags()) == (2, {"web": "1", "cart": "1"})
        assert cluster.get("Deployment", shop.preview, "web")["spec"]["replicas"] == 2
        assert Site(cluster, site.run, "shop").app("web")["image"] == "web:1.1"
        assert "max_connections = 300" in shop.database.file()

        proxy.reset()
        assert "changed=0" in ansible.command(*release)
        assert proxy.writes == []


@pytest.mark.soak
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", SOURCES)
def test_the_demo_runs_to_its_end(source):
    command = [sys.executable, "-m", "tests.sandbox.demo", "--source", source]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    assert "our name is left on: Job shop/backup-" in done.stdout
