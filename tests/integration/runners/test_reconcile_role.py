import json
import re

import pytest

from ansible_collections.kubeloop.core.plugins.filter import reconcile_progress
from ansible_collections.kubeloop.core.plugins.modules import reconcile_loop
from tests.manual import example, examples_in
from tests.sandbox.objects import deployment, ours
from tests.sandbox.processes import free_port

MARKER = {"apiVersion": "v1", "kind": "ConfigMap"}


def test_what_a_schedule_creates_is_handled_in_the_same_pass_and_one_failure_stops_nothing(ansible, cluster, namespace):
    cluster.create(deployment("web", namespace))
    patch = {"targetRef": {"kind": "Deployment", "name": "web"}, "patch": {"spec": {"replicas": 3}}}
    trial = {"apiVersion": "kubeloop.io/v1alpha1", "kind": "Trial", "spec": {"patches": [patch]}}
    cluster.create(
        ours("CronAnything", "scale-up", namespace, {"schedule": "@yearly", "template": trial, "runNow": "1"})
    )
    cluster.create(ours("CronAnything", "typo", namespace, {"schedule": "61 * * * *", "template": MARKER}))

    output = ansible.playbook("kubeloop.core.reconcile", reconcile_namespaces=namespace, fails=True)
    assert cluster.get("Deployment", namespace, "web")["spec"]["replicas"] == 3
    assert f"\ndone: CronAnything {namespace}/scale-up: created Trial" in output
    assert f"CronAnything {namespace}/typo: spec.schedule" in output.partition("Fail for what failed")[2]


def test_a_duration_keeps_firing_slots(ansible, cluster, namespace):
    cluster.create(ours("CronAnything", "tick", namespace, {"schedule": "@every 2s", "template": MARKER}))
    settings = {"reconcile_namespaces": namespace, "reconcile_controllers": "cron_anything", "reconcile_until": "7s"}
    output = ansible.playbook("kubeloop.core.reconcile", **settings)
    assert output.count(": created ConfigMap") == len(cluster.names("ConfigMap", namespace)) >= 2
    assert output.count("TASK [") == 4, "further passes are no further tasks"


def test_a_line_reaches_a_pipe_while_the_loop_still_runs(ansible, cluster, namespace):
    cluster.create(ours("CronAnything", "now", namespace, {"schedule": "@yearly", "template": MARKER, "runNow": "1"}))
    settings = f"reconcile_namespaces={namespace} reconcile_controllers=cron_anything reconcile_until=1h"
    with ansible.start("ansible-playbook", "kubeloop.core.reconcile", "-e", settings, PYTHONUNBUFFERED="") as run:
        try:
            assert any(line.startswith("done: CronAnything") for line in run.stdout)
        finally:
            run.kill()


def test_an_empty_pass_says_one_line_and_keeps_every_result(ansible, namespace):
    role = {"ansible.builtin.include_role": {"name": "kubeloop.core.reconcile"}}
    facts = [
        "reconcile_result.settled",
        "reconcile_patch_apply.summary.changed == 0",
        "reconcile_experiment_search is skipped",
    ]
    output = ansible.tasks([role, {"ansible.builtin.assert": {"that": facts}}], reconcile_namespaces=namespace)
    assert ": Reconcile] *" in output
    assert "*\nPasses: 1, subjects: 0, nothing to do.\n" in output


def test_check_mode_says_would_and_shows_the_diff(ansible, cluster, new_namespace, proxy):
    preview = new_namespace({"idling.amazee.io/force-idled": "true"})
    cluster.create(deployment("web", preview, 2))
    output = ansible.playbook("kubeloop.core.reconcile", "--check", "--diff", reconcile_namespaces=preview)
    assert f"\ncheck: Namespace {preview}: would " in output
    assert ("done:" in output, "would change: 1" in output, '+        "replicas": 0' in output) == (False, True, True)
    assert cluster.get("Deployment", preview, "web")["spec"]["replicas"] == 2


def test_clusters_take_turns_when_there_are_too_few_forks(ansible, cluster, new_namespace):
    first, second = new_namespace(), new_namespace()
    patch = {"targetRef": {"kind": "ConfigMap", "name": "late"}, "patch": {"data": {"seen": "yes"}}}
    cluster.create(ours("Trial", "early", first, {"patches": [patch]}))
    (ansible.folder / "hosts.ini").write_text(f"eu reconcile_namespaces={first}\nus reconcile_namespaces={second}\n")
    cluster.create(MARKER | {"metadata": {"name": "late", "namespace": first}})
    cluster.create(ours("CronAnything", "tick", second, {"schedule": "@yearly", "template": MARKER, "runNow": "1"}))
    output = ansible.playbook("kubeloop.core.reconcile", "-i", "hosts.ini", "--forks=1", reconcile_until="settled")
    order = re.findall(r"(?m)^\[(\w+)\] (done|Passes):", output)
    assert order == [("eu", "done"), ("us", "done"), ("eu", "Passes"), ("us", "Passes")]
    assert cluster.get("ConfigMap", first, "late")["data"] == {"seen": "yes"}


def test_a_callback_for_programs_keeps_standard_output_to_itself(ansible, namespace):
    command = f"ansible-playbook kubeloop.core.reconcile -e reconcile_namespaces={namespace} 2>said"
    assert ansible.command("sh", "-c", command, ANSIBLE_STDOUT_CALLBACK="ansible.builtin.junit") == ""
    assert "nothing to do" in (ansible.folder / "said").read_text()


def test_work_that_never_settles_ends_in_a_failure(ansible, cluster, namespace):
    cluster.create(deployment("web", namespace, image="app:unready"))
    patch = {"targetRef": {"kind": "Deployment", "name": "web"}, "patch": {"spec": {"replicas": 2}}}
    cluster.create(ours("Trial", "stuck", namespace, {"patches": [patch]}))
    settings = {"reconcile_namespaces": namespace, "reconcile_until": "settled", "reconcile_timeout": "2s"}
    output = ansible.playbook("kubeloop.core.reconcile", **settings, fails=True)
    assert "did not settle in time" in output
    assert f"open: Trial {namespace}/stuck" in output


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"reconcile_until": "setled"}, "is not once, settled or a duration"),
        ({"reconcile_controllers": ["cron"]}, "must be one or more of"),
        ({"reconcile_namespaces": []}, "never means every namespace"),
        ({"reconcile_src": "absent.yml"}, "Could not find"),
        ({"reconcile_src": "a", "reconcile_namespaces": "b"}, "cannot be used with"),
        ({"reconcile_namespace": "shop"}, "Did you mean reconcile_namespaces?"),
        ({"reconcile_namespaces": ""}, "would reconcile the whole cluster"),
        ({"reconcile_namespaces": "stoer"}, "Namespace stoer does not exist"),
        ({"kubeloop_hosts": "clsuters"}, "matches no host"),
    ],
    ids=lambda value: "" if isinstance(value, dict) else value,
)
def test_bad_settings_write_nothing(ansible, proxy, settings, told):
    assert told in ansible.playbook("kubeloop.core.reconcile", **settings, fails=True)
    assert proxy.writes == []


def test_a_missing_namespace_is_named_and_the_users_own_variables_stay_legal(ansible, cluster, namespace):
    cluster.create(ours("CronAnything", "now", namespace, {"schedule": "@yearly", "template": MARKER, "runNow": "1"}))
    role = {"ansible.builtin.include_role": {"name": "kubeloop.core.reconcile"}}
    each = {"loop": [namespace], "loop_control": {"loop_var": "reconcile_namespace"}}
    tasks = [
        role | {"vars": {"reconcile_namespaces": f"{namespace}, stoer", "reconcile_dir": "{{ not_defined }}"}},
        role | each | {"vars": {"reconcile_namespaces": ["{{ reconcile_namespace }}"], "reconcile_name": "nwo"}},
    ]
    output = ansible.tasks(tasks, reconcile_controllers="cron_anything")
    assert len(cluster.names("ConfigMap", namespace)) == 1
    assert "[WARNING]: reconcile_namespaces: Namespace stoer does not exist" in output
    assert "[WARNING]: Nothing to reconcile was found for" in output


def test_only_the_named_group_of_an_inventory_is_reconciled(ansible, namespace):
    (ansible.folder / "hosts.ini").write_text("[clusters]\neu\n[machines]\nweb\n")
    settings = {"reconcile_namespaces": namespace, "reconcile_controllers": "cron_anything"}
    output = ansible.playbook("kubeloop.core.reconcile", "-i", "hosts.ini", kubeloop_hosts="clusters", **settings)
    assert ("ok: [eu]" in output, "[web]" in output) == (True, False)


def test_no_cluster_is_said_once(ansible):
    down = {
        "kubeloop_connection": {"host": f"https://127.0.0.1:{free_port()}"},
        "reconcile_controllers": "cron_anything,patch_apply",
    }
    assert (
        ansible.playbook("kubeloop.core.reconcile", **down, fails=True).partition("fatal:")[2].count("Cannot reach")
        == 1
    )


def test_a_missing_library_is_named_with_the_command_that_installs_it(ansible, tmp_path):
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden/urllib3.py").write_text("raise ImportError")
    ansible.environment["PYTHONPATH"] = str(tmp_path / "hidden")
    output = ansible.tasks([{"kubeloop.core.cron_anything": {"from_cluster": {}}}], fails=True)
    assert "-m pip install 'kubernetes>=33.1,!=36.0.0'" in output


def test_credentials_and_secret_data_are_in_no_output(ansible, control_plane, namespace):
    secret = {"apiVersion": "v1", "kind": "Secret", "stringData": {"key": "swordfish"}}
    task = {"name": "keys", "namespace": namespace, "schedule": "@yearly", "template": secret, "run_now": "{{ token }}"}
    play = [
        {"kubeloop.core.cron_anything": task | {"kubeconfig": json.loads(control_plane.kubeconfig.read_text())}, **way}
        for way in ({"vars": {"token": "a"}}, {"vars": {"token": "b"}, "environment": {"AS": "a module"}})
    ]
    output = ansible.tasks(play, "-vvv", "--diff")
    assert len(control_plane.cluster.names("Secret", namespace)) == 2
    assert not any(hidden in output for hidden in ("swordfish", "c3dvcmRmaXNo", control_plane.cluster.token))


def test_a_vaulted_file_is_read(ansible, cluster, namespace):
    manifest = ours("CronAnything", "vaulted", namespace, {"schedule": "@yearly", "template": MARKER, "runNow": "1"})
    (ansible.folder / "vaulted.yml").write_text(json.dumps(manifest))
    (ansible.folder / "password").write_text("open sesame")
    ansible.command("ansible-vault", "encrypt", "--vault-password-file=password", "vaulted.yml")
    ansible.tasks([{"kubeloop.core.cron_anything": {"src": "vaulted.yml"}}], "--vault-password-file=password")
    assert len(cluster.names("ConfigMap", namespace, "!kubeloop.io/record")) == 1


def test_the_examples_of_the_shared_pages(ansible, cluster, namespace):
    pages = ("docs/how-to/declare-the-work.md", "roles/reconcile/README.md")
    tasks = "\n".join(block for page in pages for block in examples_in(page)).replace("shop", namespace)
    assert "changed=1 " in ansible.tasks(tasks)
    assert len(cluster.names("ConfigMap", namespace, "kubeloop.io/record")) == 1


def test_the_examples_for_loops_of_ones_own(ansible, cluster, namespace):
    cluster.create(ours("CronAnything", "now", namespace, {"schedule": "@yearly", "template": MARKER, "runNow": "1"}))
    check = "- ansible.builtin.assert: {that: [run.progress.settled, progress.finished, progress.passes == 1]}"
    tasks = reconcile_loop.EXAMPLES.replace("shop", namespace) + reconcile_progress.EXAMPLES + check
    ansible.tasks(tasks, registered="{{ run.modules.cron_anything }}")
    assert len(cluster.names("ConfigMap", namespace)) == 1


def test_the_playbook_in_the_readme(ansible, cluster, new_namespace):
    shop, preview = new_namespace(), new_namespace({"env": "preview"})
    cluster.create_all([deployment("web", shop, labels={"tier": "web"}), deployment("web", preview)])
    playbook = example("README.md", "Install")
    night = "  module_defaults: {kubeloop.core.idle_namespace: {now: '2025-03-04T23:00:00Z'}}\n  tasks:"
    ansible.tasks(playbook.replace("shop", shop).replace("  tasks:", night))
    assert cluster.get("Deployment", preview, "web")["spec"]["replicas"] == 0
    assert cluster.get("Deployment", shop, "web")["spec"]["template"]["spec"]["containers"][0]["image"] == "web:2.4.1"
