"""The sinks as a playbook meets them."""

import json

import yaml

from tests.integration.alerts.scenes import broken, heard, schedule
from tests.manual import commands_in, example
from tests.sandbox.processes import free_port

PAGE = "docs/how-to/be-alerted.md"
PLAYBOOK = "kubeloop.core.reconcile"


def test_the_manuals_example_tells_all_and_shows_no_url(ansible, cluster, namespace, receiver, tmp_path):
    cluster.create_all([broken("typo", namespace), schedule("nightly", namespace)])
    text = example(PAGE, "Name the sinks").replace("/var/lib", str(tmp_path))
    text = text.replace("http://pushgateway.monitoring:9091", f"http://me:s3cret@127.0.0.1:{free_port()}")
    text = text.replace("https://example.org", f"http://{receiver.address}/s3cret")
    own = {"reconcile_namespaces": namespace, "reconcile_webhook_namespace": namespace, "reconcile_sink_timeout": "1m"}
    (tmp_path / "sinks.yml").write_text(json.dumps(yaml.safe_load(text) | own))
    (command,) = commands_in(PAGE, "Name the sinks")

    ansible.command(*command, "--check", fails=True)
    assert (receiver.take(), list(tmp_path.rglob("*.prom"))) == ([], [])

    output = ansible.command(*command, "-vvv", fails=True)
    assert "s3cret" not in output
    assert "census" not in output
    assert "reconcile_metrics.pushgateway: it cannot be reached" in output
    told = {request.method: request.body for request in receiver.take()}
    assert told.keys() == {"GET", "POST"}
    shown = json.loads(example(PAGE, "What the webhook hears", "json").replace("shop", namespace))
    shown["events"][0]["time"] = told["POST"]["events"][0]["time"]
    assert told["POST"] == shown
    (textfile,) = tmp_path.rglob("*.prom")
    assert textfile.read_text().count("kubeloop_last_success_timestamp_seconds{") == 5
    assert 'name="nightly"' in textfile.read_text()


def test_a_plays_environment_names_the_cluster_for_the_record_too(ansible, cluster, namespace, receiver, proxy):
    cluster.create(broken("typo", namespace))
    environment = {name: ansible.environment.pop(name) for name in ("K8S_AUTH_HOST", "K8S_AUTH_API_KEY")}
    variables = {
        "reconcile_controllers": ["cron_anything"],
        "reconcile_namespaces": namespace,
        "reconcile_fail_on_error": False,
        "reconcile_options": {"admin_namespace": "absent"},
        "reconcile_webhook_url": f"http://{receiver.address}",
        "reconcile_sink_timeout": "1m",
    }
    ansible.tasks([{"import_role": {"name": PLAYBOOK}, "environment": environment, "vars": variables}] * 2)
    assert receiver.accepted[0].body["cluster"] == proxy.url.removeprefix("http://")
    assert heard(receiver) == [["failure typo"]]
    assert cluster.list("ConfigMap", namespace, "kubeloop.io/record=webhook")
