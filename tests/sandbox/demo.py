"""`make demo` and `make sandbox`: a throwaway cluster with a small shop in it."""

import argparse
import contextlib
import json
import shlex
import shutil
import signal
import subprocess
import sys
import time

import yaml

from tests.sandbox.control_plane import ControlPlane, our_crds
from tests.sandbox.dumps import traces
from tests.sandbox.installing import SOURCES, install_collection
from tests.sandbox.objects import deployment, ours
from tests.sandbox.playbooks import BIN, ansible_environment
from tests.sandbox.processes import CHECKOUT, eventually
from tests.sandbox.programs import installed, program
from tests.sandbox.prometheus import Prometheus
from tests.sandbox.shop import AFTER, Shop
from tests.sandbox.web_service import IMAGE, WebService

REPORTS = CHECKOUT / "build/demo"
WORKSHOP = "build/sandbox"
_ANSIBLE_SETTINGS = """\
[defaults]
display_skipped_hosts = false
localhost_warning = false
[inventory]
inventory_unparsed_warning = false
"""
_READABLE = {"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false"}
_SOAK_SECONDS = 5
_BEGAN = time.monotonic()


def say(text):
    print(f"\n[{time.monotonic() - _BEGAN:3.0f} s] {text}", flush=True)


def play(control_plane, name, *flags, **variables):
    """Run a playbook of the collection in full view, and return its last line."""
    command = ["ansible-playbook", f"kubeloop.core.{name}", *flags]
    command += [
        part for variable, value in variables.items() for part in ("-e", f"{variable}={shlex.quote(str(value))}")
    ]
    return run(control_plane, command)


def run(control_plane, command, *, must_fail=False):
    print(f"$ {shlex.join(command)}", flush=True)
    settings = {} if command[1] == "kubeloop.core.reconcile" else _READABLE
    environment = ansible_environment(control_plane.folder, K8S_AUTH_KUBECONFIG=control_plane.kubeconfig, **settings)
    lines = []
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as process:
        for line in filter(str.strip, process.stdout):
            print(line, end="", flush=True)
            lines.append(line)
    if bool(process.returncode) != must_fail:
        sys.exit(f"The playbook {command[1]} {'passed' if must_fail else 'failed'}.")
    return lines[-1]


def show_a_gate(control_plane):
    cluster, names = control_plane.cluster, [f"front{number}" for number in range(1, 5)]
    cluster.create_namespace("storefront")
    cluster.create_all((deployment(name, image=f"{IMAGE}:1", labels={"tier": "web"}) for name in names), "storefront")
    with WebService(cluster) as service:
        service.wait_for_history(["storefront"], len(names), _SOAK_SECONDS)
        release = {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": f"{IMAGE}:slow"}]}}}}
        options = {
            "name": "release",
            "namespace": "storefront",
            "patches": [{"target_ref": {"kind": "Deployment", "label_selectors": ["tier=web"]}, "patch": release}],
            "batch_size": 1,
            "prometheus": {"url": service.url},
            "soak": _SOAK_SECONDS,
            "metric_gates": [{"preset": "latency", "traffic": {"min": 10}}],
        }
        task = {"name": "Release, and watch the latency", "kubeloop.core.patch_apply": options}
        playbook = control_plane.folder / "release.yml"
        playbook.write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]))
        run(control_plane, ["ansible-playbook", str(playbook)], must_fail=True)
    images = {
        each["spec"]["template"]["spec"]["containers"][0]["image"] for each in cluster.list("Deployment", "storefront")
    }
    if images != {f"{IMAGE}:1"} or "MetricBreach" not in str(cluster.list("Event", "storefront")):
        sys.exit(f"The gate did not take the release back: {images}")


def show_a_search(control_plane):
    cluster = control_plane.cluster
    cluster.create_namespace("lab")
    cluster.create(deployment("api", "lab", image=f"{IMAGE}:slow"))
    seconds, count = (
        f'sum(rate(http_request_duration_seconds_{each}{{namespace="lab"}}[2s]))' for each in ("sum", "count")
    )
    build = "spec: {template: {spec: {containers: [{name: app, image: '%s:{{ .Values.build }}'}]}}}"
    spec = {
        "optimization": [{"name": "experimentBudget", "value": 3}, {"name": "repeats", "value": 3}],
        "parameters": [{"name": "build", "values": ["slow", "fast", "oom"], "baseline": "slow"}],
        "patches": [{"targetRef": {"kind": "Deployment", "name": "api"}, "patch": build % IMAGE}],
        "metrics": [{"name": "latency", "type": "prometheus", "query": f"{seconds} / {count}", "minimize": True}],
        "trialTemplate": {"spec": {"approximateRuntime": "3s"}},
    }
    experiment = control_plane.folder / "experiment.yml"
    experiment.write_text(yaml.safe_dump(ours("Experiment", "builds", "lab", spec)))
    with WebService(cluster) as service:
        play(control_plane, "tune", tune_src=experiment, tune_prometheus=service.url, tune_report_dir=REPORTS / "tune")
    if (winner := json.loads((REPORTS / "tune/report.json").read_text())["assignments"]) != {"build": "fast"}:
        sys.exit(f"The search did not find the fast build: {winner}")


def show_the_release(control_plane):
    play(control_plane, "install", install_state="absent", install_release="true", install_remove_crds="true")
    cluster = control_plane.cluster
    eventually(lambda: "APIService v1alpha1.kubeloop.io" not in traces(cluster), "the CRDs to go")
    replicas, left = cluster.get("Deployment", "shop-preview", "web")["spec"]["replicas"], list(traces(cluster))
    print(f"  The preview has {replicas} replicas. In the whole cluster, our name is left on: {', '.join(left)}")
    if (replicas, left) != (2, [f"Job shop/{name}" for name in cluster.names("Job", "shop")]) or not left:
        sys.exit("The release should have woken the preview, and left only the backup.")


def show(control_plane, prometheus, shop):
    say("Installing the CRDs, and a service account with its rights")
    play(control_plane, "install")
    before = shop.state()
    say("What would a pass do? Nothing is stored")
    play(control_plane, "reconcile", "--check", reconcile_prometheus=prometheus.url)
    if shop.state() != before:
        sys.exit("The rehearsal changed something.")
    say("Reconciling until the cluster has settled")
    play(control_plane, "reconcile", reconcile_prometheus=prometheus.url, reconcile_until="settled")
    say("What the cluster and the database say now")
    after = shop.state()
    for fact in after:
        old, new = (len(each) if isinstance(each, list) else each for each in (before[fact], after[fact]))
        print(f"  {fact:17} {old} -> {new}")
    if after != AFTER or shop.unready():
        sys.exit(f"The work is not done: {after} {shop.unready()}")
    say("Advice from a week of history")
    play(
        control_plane,
        "rightsize",
        rightsize_namespaces=shop.namespace,
        rightsize_prometheus=prometheus.url,
        rightsize_report_dir=REPORTS / "rightsize",
    )
    say("A second pass, with nothing to do")
    if "changed=0" not in play(control_plane, "reconcile", reconcile_prometheus=prometheus.url):
        sys.exit("The second pass changed something.")
    say("A release that is ready, and twice as slow. It is meant to fail: a gate takes it back after the first wave")
    show_a_gate(control_plane)


def show_the_rest(control_plane):
    say("A search among three builds, by their latency. One of them runs out of memory")
    show_a_search(control_plane)
    say("Is all well, and what happens next?")
    play(control_plane, "status", status_report_dir=REPORTS / "status")
    say("Uninstalling: everything is woken, all that is ours is removed, and the backup stays")
    show_the_release(control_plane)
    say("Done. These pages were written:")
    print("".join(f"  {page}\n" for page in sorted(REPORTS.rglob("*.html"))), end="")


def write_activation(folder, control_plane, prometheus):
    """Write the script that points a shell at the sandbox, and at no other cluster, and moves it into the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "ansible.cfg").write_text(_ANSIBLE_SETTINGS)
    variables = {
        "KUBECONFIG": control_plane.kubeconfig,
        "K8S_AUTH_KUBECONFIG": control_plane.kubeconfig,
        "KUBECACHEDIR": control_plane.folder / "kubectl-cache",
        "PROMETHEUS_URL": prometheus.url,
        "ANSIBLE_CONFIG": folder / "ansible.cfg",
        "ANSIBLE_HOME": control_plane.folder / "ansible-home",
        "LC_ALL": "C.UTF-8",
        "PYTHONWARNINGS": "ignore:DSA is deprecated",
    }
    programs = f"{BIN}:{program('kubernetes', 'kubectl').parent}"
    lines = [
        "unset KUBECONFIG $(env | grep -oE '^(K8S_AUTH|KUBERNETES|ANSIBLE)_[A-Z0-9_]*')",
        *(f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()),
        f'export PATH={shlex.quote(programs)}:"$PATH"',
        f"cd {shlex.quote(str(folder))}",
    ]
    (folder / "activate").write_text("\n".join(lines) + "\n")


def stay(control_plane, prometheus):
    write_activation(CHECKOUT / WORKSHOP, control_plane, prometheus)
    say("The sandbox runs until you press Ctrl-C. In another terminal:")
    print(f"\n  source {WORKSHOP}/activate\n\ndocs/tutorial.md goes on from there.", flush=True)
    signal.pause()


@contextlib.contextmanager
def sandbox():
    """Start the servers and load the shop. Nothing is reconciled yet."""
    for package in ("kubernetes", "prometheus", "mysql"):
        installed(package)
    say("Starting etcd, kube-apiserver, kube-controller-manager and Prometheus on loopback")
    with ControlPlane(our_crds()) as control_plane, Prometheus() as prometheus:
        say("Loading the shop: three Deployments with a week of history, a MySQL server and a preview environment")
        cluster = control_plane.cluster
        for name in ("kubeloop-system", "shop"):
            cluster.create_namespace(name)
        cluster.create_namespace("shop-preview", {"env": "preview"})
        shop = Shop(cluster, prometheus, "shop", "shop-preview", days=7).declare()
        for each in cluster.list("Deployment"):
            cluster.wait_until_ready("Deployment", each["metadata"]["namespace"], each["metadata"]["name"])
        yield control_plane, prometheus, shop


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stay", action="store_true", help="reconcile nothing, and keep running")
    parser.add_argument("--source", choices=[*SOURCES, "checkout"], default="tarball", help="what is installed")
    arguments = parser.parse_args()
    with sandbox() as (control_plane, prometheus, shop):
        if arguments.source in SOURCES:
            say(f"Installing the collection for this sandbox, from its {arguments.source}")
            install_collection(control_plane.folder, arguments.source)
        if arguments.stay:
            stay(control_plane, prometheus)
        else:
            shutil.rmtree(REPORTS, ignore_errors=True)
            show(control_plane, prometheus, shop)
            show_the_rest(control_plane)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
