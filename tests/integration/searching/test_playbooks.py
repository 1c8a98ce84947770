"""The playbooks tune and reconcile, run by the real Ansible."""

import json
import time

import yaml

from tests.integration.searching.scenes import EXPERIMENT, LIVE_TRAFFIC, TRIAL, levels
from tests.manual import commands_in, example
from tests.sandbox.objects import ours

PAGE = "docs/how-to/tune-a-database.md"
TUNE = "kubeloop.core.tune"


def test_the_example_for_live_traffic_is_applied_on_request(file_lab, ansible, prometheus):
    lab, times = file_lab.deploy(), [time.time() + tick / 4 for tick in range(-20, 2400)]
    for bound in ("0.1", "+Inf"):
        samples = [(at, count) for count, at in enumerate(times)]
        prometheus.write([("http_request_duration_seconds_bucket", {"namespace": lab.namespace, "le": bound}, samples)])
    experiment = yaml.safe_load(example(PAGE, "Size a workload under live traffic").replace("shop", lab.namespace))
    experiment["spec"] |= {
        "parameters": [{"name": "memory", "values": ["128"]}],
        "optimization": [{"name": "repeats", "value": 2}],
        "trialTemplate": LIVE_TRAFFIC,
    }
    (ansible.folder / "orders.yml").write_text(json.dumps(experiment))
    (command,) = commands_in(PAGE, "Keep the winner")
    command += ["-e", f"tune_prometheus={prometheus.url}"]

    assert "Trial 1: memory=128 -> memory=128, p95=0.095" in ansible.command(*command)
    resources = lab.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["resources"]
    assert resources == {"requests": {"memory": "128Mi"}, "limits": {"memory": "128Mi"}}
    assert "changed=0" in ansible.command(*command)


def test_tune_writes_nothing_in_check_mode_or_for_what_it_refuses(file_lab, ansible, proxy):
    def tune(*specs, flags=(), fails=True):
        manifests = [ours("Experiment", f"tune-{at}", file_lab.namespace, each) for at, each in enumerate(specs)]
        (ansible.folder / "experiment.yml").write_text(yaml.safe_dump_all(manifests))
        return ansible.playbook(TUNE, *flags, fails=fails, tune_src="experiment.yml")

    assert "is due to be applied" in tune(levels(), flags=["--check"], fails=False)
    assert "holds 2 Experiments" in tune(levels(), levels())
    chart = {"spec": {"setupTasks": [{"name": "postgres", "helmChart": "postgresql"}]}}
    assert "'postgres' (install the chart once" in tune(levels(trialTemplate=chart))
    assert proxy.writes == []


def test_reconcile_searches_only_where_it_is_asked_to(tenant, ansible):
    tenant.declare(levels(budget=1))
    ansible.playbook("kubeloop.core.reconcile", reconcile_namespaces=tenant.namespace)
    assert ("status" in tenant.get(EXPERIMENT, "tune"), tenant.names(TRIAL)) == (False, [])
    (command,) = commands_in(PAGE, "Search Experiments in the cluster")
    ansible.command(*(word.replace("shop", tenant.namespace) for word in command))
    assert (tenant.get(EXPERIMENT, "tune")["status"]["phase"], tenant.level) == ("Completed", "9")
