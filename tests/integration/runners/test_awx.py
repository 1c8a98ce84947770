"""The wrapper playbooks under ansible-runner, with what AWX gives a job."""

import base64
import json
import shlex
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.manual import examples_in
from tests.sandbox.control_plane import ControlPlane, our_crds
from tests.sandbox.objects import deployment, manifest, ours
from tests.sandbox.playbooks import Ansible
from tests.sandbox.processes import CHECKOUT, eventually
from tests.sandbox.programs import program
from tests.sandbox.usage import write_usage

pytestmark = pytest.mark.neighbours

AWX_RESULT_LIMIT = 700_000


@pytest.fixture
def launch(cluster, tmp_path):
    shutil.copytree(CHECKOUT / "deploy/awx", tmp_path / "project")
    credential = {"HOST": cluster.url, "API_KEY": cluster.token, "VERIFY_SSL": "True", "SSL_CA_CERT": cluster.ca_file}
    ansible = Ansible(tmp_path, **{f"K8S_AUTH_{name}": value for name, value in credential.items()})

    def job(playbook, **answers):
        """Survey answers are unsafe strings. Returns the job's events."""
        lines = [f"{name}: !unsafe {json.dumps(answer)}" for name, answer in answers.items()]
        (tmp_path / "answers.yml").write_text("\n".join([*lines, "awx_job_id: 7", "awx_job_launch_type: scheduled"]))
        output = ansible.command(
            "ansible-runner", "run", tmp_path, "-p", playbook, "--json", f"--cmdline=-e @{tmp_path}/answers.yml"
        )
        return [json.loads(line) for line in output.splitlines() if line.startswith("{")]

    return job


def test_reconcile_hands_its_counts_to_a_workflow_and_stays_small(launch, cluster, namespace):
    spec = {"schedule": "@yearly", "template": {"apiVersion": "v1", "kind": "ConfigMap"}}
    cluster.create_all(ours("CronAnything", f"cron-{number}", namespace, spec) for number in range(150))
    events = launch(
        "reconcile.yml",
        reconcile_namespaces=f"{namespace}, default",
        reconcile_controllers="cron_anything,patch_apply",
        reconcile_until="settled",
        reconcile_fail_on_error="true",
        reconcile_shard="",
    )
    artifact = events[-1]["event_data"]["artifact_data"]["kubeloop_reconcile"]["localhost"]
    assert (artifact["settled"], artifact["counts"]["cron_anything"]["changed"]) == (True, 150)
    results = [event["event_data"].get("res") for event in events]
    assert sum(event.get("stdout", "").count("done: CronAnything") for event in events) == 100
    assert max(len(json.dumps(result)) for result in results) < AWX_RESULT_LIMIT


@pytest.mark.parametrize(("answer", "applied"), [("false", False), ("true", True)])
def test_rightsize_reads_its_yes_or_no_from_a_string(launch, cluster, namespace, prometheus, answer, applied):
    cluster.create(deployment("web", namespace, resources={"requests": {"cpu": "2", "memory": "2Gi"}}))
    write_usage(prometheus, namespace, "web", cpu="100m", memory="200Mi")
    launch("rightsize.yml", rightsize_namespaces=namespace, rightsize_prometheus=prometheus.url, rightsize_apply=answer)
    (container,) = cluster.get("Deployment", namespace, "web")["spec"]["template"]["spec"]["containers"]
    assert (container["resources"]["requests"]["cpu"] != "2") == applied


class ManagedControlPlane(ControlPlane):
    """Shortens tokens to a day, as EKS does, and fills in the Secrets of service accounts."""

    def _start(self, name, flags):
        more = {
            "kube-apiserver": {"service-account-max-token-expiration": "24h"},
            "kube-controller-manager": {
                "service-account-private-key-file": "accounts.key",
                "controllers": "serviceaccount,serviceaccount-token",
            },
        }
        return super()._start(name, flags | more.get(name, {}))


def test_a_shortened_token_shows_its_expiry_and_the_remedy_has_none(tmp_path):
    page = "docs/how-to/run-from-awx.md"
    lines = (line for block in examples_in(page, language="sh") for line in block.splitlines())
    ask, create, read = (shlex.split(line.partition(" | ")[0])[1:] for line in lines if line.startswith("kubectl "))
    with ManagedControlPlane(our_crds()) as control_plane:
        cluster = control_plane.cluster
        cluster.create_namespace("kubeloop-system")
        cluster.create(manifest("v1", "ServiceAccount", "kubeloop"), "kubeloop-system")

        def kubectl(arguments):
            command = [program("kubernetes", "kubectl"), f"--kubeconfig={control_plane.kubeconfig}"]
            command += [f"--cache-dir={tmp_path}", *arguments]
            return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=True).stdout

        def job(token):
            """The account has no rights, so a token that is accepted is refused the list."""
            login = {"K8S_AUTH_HOST": cluster.url, "K8S_AUTH_API_KEY": token, "K8S_AUTH_SSL_CA_CERT": cluster.ca_file}
            variables = {"awx_job_id": 7, "reconcile_controllers": "cron_anything"}
            output = Ansible(tmp_path, **login).playbook("kubeloop.core.reconcile", "-v", **variables, fails=True)
            assert ("serviceaccount:kubeloop-system:kubeloop" in output, token in output) == (True, False)
            return " ".join(output.split())

        token, expiry = kubectl(ask).split()
        assert datetime.fromisoformat(expiry) <= datetime.now(UTC) + timedelta(days=1)
        output = job(token)
        assert f"[WARNING]: The credential's token expires at {expiry}" in output
        assert "deploy/awx/token.yml" in output

        kubectl(create)
        lasting = base64.b64decode(eventually(lambda: kubectl(read), "the token to be filled in")).decode()
        assert "token expires" not in job(lasting)
