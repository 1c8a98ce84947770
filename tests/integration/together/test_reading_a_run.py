"""What a person reads: the words of --check, the fields of --diff, and the progress of a wait."""

import json
import re
import subprocess

import pytest

from tests.integration.patching.scenes import image, patch
from tests.sandbox.objects import config_map, deployment

BOOKKEEPING = r'"kubeloop\.io/(?!v1)|amazee|managedFields|generation|resourceVersion|-undo-|terminationMessagePath'


@pytest.mark.slow
def test_a_rehearsal_of_all_five_says_would_and_shows_no_bookkeeping(run, shop, prometheus):
    task = {"definition": shop.manifests(), "check": True, "diff": True}
    more = {"analytics_round": {"prometheus": {"url": prometheus.url}}}
    modules = ("cron_anything", "idle_namespace", "parameter_sync", "patch_apply", "analytics_round")
    results = {module: run.without_writes(module, **task, **more.get(module, {})) for module in modules}
    said = "\n".join(entry["message"] for result in results.values() for entry in result["reconciled"])
    for line in (
        r"would create Job backup-\S+\.",
        r"would scale Deployment web \(replicas 2 to 0\)\. Due to sleep until \S+, because the schedule says so\.",
        r"would patch ConfigMap orders-conf \(\S+\), set max_connections=300 on Pod orders-0\.",
        r"would patch Deployment web, and then wait: .*",
        r"would create \d Recommendations\. There is advice for .*",
    ):
        assert re.search(f"(?m)^{line}$", said), said
    assert not re.search(r"created|[Aa]sleep|patched|Advised|reports its", said)
    assert all(result["diff"] for result in results.values())
    assert not re.search(BOOKKEEPING, json.dumps([result["diff"] for result in results.values()]))
    (idled,) = results["idle_namespace"]["diff"]
    assert (idled["before"], idled["after"]) == ({"spec": {"replicas": 2}}, {"spec": {"replicas": 0}})
    assert results["parameter_sync"]["diff"][0]["after"].endswith("max_connections = 300\n")


def test_a_rehearsed_patch_revert_and_removal_claim_nothing(run, cluster, namespace):
    cluster.create(config_map("c", namespace, {"k": "old"}))
    task = {"name": "edit", "namespace": namespace}
    mark = {"metadata": {"annotations": {"kubeloop.io/last-trial": "mine"}}}
    edit = task | {"patches": [patch("c", {"data": {"k": "new"}} | mark, "ConfigMap")]}
    rehearsal = run("patch_apply", **edit, check=True, diff=True)
    assert rehearsal.only["message"] == "would patch ConfigMap c."
    assert rehearsal["diff"][0]["after"] == {"data": {"k": "new"}} | mark
    assert run("patch_apply", **edit).only["message"] == "Targets: 1 patched."
    assert run("patch_apply", **task, state="reverted", check=True).only["message"] == "would revert ConfigMap c."
    removal = run("patch_apply", **task, state="absent", check=True, diff=True)
    assert (removal.only["message"], "diff" in removal) == ("would remove its record.", False)


def test_a_pass_that_leaves_a_wait_says_what_it_wrote(run, cluster, namespace):
    cluster.create(deployment("web", namespace))
    cluster.wait_until_ready("Deployment", namespace, "web")
    result = run("patch_apply", name="x", namespace=namespace, patches=[patch("web", image("unready"))], wait=False)
    assert result.only["message"].startswith("patched Deployment web. ")


JSON_CALLBACK = """
import json
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "stdout", "json"

    def v2_playbook_on_stats(self, stats):
        self._display.display(json.dumps(stats.summarize("localhost")))
"""


@pytest.mark.slow
def test_a_long_wait_shows_progress_while_it_lasts_and_spoils_no_output(ansible, cluster, namespace, tmp_path):
    cluster.create(deployment("web", namespace, image="app:unready"))
    gate = {"api_version": "apps/v1", "kind": "Deployment", "name": "web", "condition_types": ["Available"]}
    options = {"namespace": namespace, "patches": [], "readiness_gates": [gate], "readiness_timeout": "5m"}
    task = {"kubeloop.core.patch_apply": options | {"wait_timeout": "{{ seconds }}"}, "no_log": "{{ quiet }}"}
    (tmp_path / "callback_plugins").mkdir()
    (tmp_path / "callback_plugins/json.py").write_text(JSON_CALLBACK)
    play = ansible.write_play([task])

    def start(callback, **variables):
        return subprocess.Popen(
            ["ansible-playbook", play, "-e", json.dumps(variables)],
            env=ansible.environment | {"ANSIBLE_STDOUT_CALLBACK": callback},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    with start("default", quiet=True, seconds=9) as quiet, start("json", quiet=False, seconds=200) as telling:
        line = next(each for each in telling.stderr if each.startswith("waiting"))
        hidden = "".join(quiet.communicate())
        cluster.patch("Deployment", namespace, "web", image(1), "strategic")
        assert json.loads(telling.communicate()[0])["ok"] == 1
    assert re.match(r"waiting: \[localhost\] \(\w+\) This task: .*web", line)
    assert ("failed=1" in hidden, "waiting" in hidden) == (True, False)
