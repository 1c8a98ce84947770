"""A real etcd, API server and controller manager on loopback, with a stand-in node."""

import contextlib
import json
import secrets
import signal
import sys
import tempfile
from pathlib import Path

import urllib3
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.sandbox.cluster import Cluster, RequestFailed
from tests.sandbox.processes import CHECKOUT, Processes, clean_environment, free_port
from tests.sandbox.programs import program

_CONTROLLERS = (
    "deployment,replicaset,statefulset,daemonset,job,cronjob,disruption,garbagecollector,namespace,serviceaccount,"
    "clusterrole-aggregation"
)


def our_crds():
    return [yaml.safe_load(path.read_text()) for path in sorted((CHECKOUT / "roles/install/files/crds").glob("*.yml"))]


class ControlPlane(Processes):
    """``crds`` exist before the garbage collector starts, which takes up to a minute to notice later ones."""

    def __init__(self, crds=(), run_workloads=True):
        super().__init__()
        self._actors = []
        try:
            self.cluster = self._start_api_server(self._start_etcd())
            self.kubeconfig = self.write_kubeconfig("kubeconfig", self.cluster.token)
            self.cluster.install_crds(*crds)
            if run_workloads:
                self._start_controllers_and_node()
        except BaseException:
            self.close()
            raise

    def write_kubeconfig(self, name, token, url=None):
        server = {"server": url or self.cluster.url, "certificate-authority": self.cluster.ca_file}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": server}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        }
        # Replaced in one step, since a running task may be reading it.
        with tempfile.NamedTemporaryFile("w", dir=self.folder, delete=False) as written:
            json.dump(config, written)
        return Path(written.name).replace(self.folder / name)

    @contextlib.contextmanager
    def standing_still(self):
        """Halt the controllers and the node, so that a run sees no change but its own. Databases keep serving."""
        for process in self._actors:
            process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for process in self._actors:
                process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def api_server_down(self):
        """Kill the API server, and start it again afterwards."""
        self.stop(self._api_server)
        yield
        self._api_server = self.start("kube-apiserver", self._api_server.args)
        self._wait_until_ready(self.cluster)

    def _start_etcd(self):
        clients, peers = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        flags = {
            "data-dir": "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
            "unsafe-no-fsync": "true",
        }
        self._start("etcd", flags)
        return clients

    def _start_api_server(self, etcd):
        port, token = free_port(), secrets.token_hex(16)
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        (self.folder / "accounts.key").write_bytes(key)
        flags = {
            "etcd-servers": etcd,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "cert-dir": "certificates",
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://sandbox.example.org",
            "service-account-key-file": "accounts.key",
            "service-account-signing-key-file": "accounts.key",
            "service-cluster-ip-range": "10.96.0.0/16",
            "endpoint-reconciler-type": "none",
            # Nothing in the sandbox would lift the taint on a new node or the finalizer on a claim.
            "disable-admission-plugins": "TaintNodesByCondition,StorageObjectInUseProtection,ServiceAccount",
        }
        self._api_server = self._start("kube-apiserver", flags)
        cluster = Cluster(f"https://127.0.0.1:{port}", token, self.folder / "certificates/apiserver.crt")
        self._wait_until_ready(cluster)
        return cluster

    def _wait_until_ready(self, cluster):
        def is_ready():
            try:
                return cluster.open("GET", "/readyz") and cluster.get("Namespace", None, "default")
            except (urllib3.exceptions.HTTPError, RequestFailed):
                return False

        self.wait_until_up(self._api_server, is_ready)

    def _start_controllers_and_node(self):
        flags = {
            "kubeconfig": self.kubeconfig,
            "bind-address": "127.0.0.1",
            "secure-port": 0,
            "leader-elect": "false",
            "controllers": _CONTROLLERS,
            "kube-api-qps": 500,
            "kube-api-burst": 1000,
        }
        manager = self._start("kube-controller-manager", flags)
        cluster = self.cluster
        environment = clean_environment(SANDBOX_TOKEN=cluster.token)
        command = [sys.executable, "-m", "tests.sandbox.node", cluster.url, cluster.ca_file]
        node = self.start("node", command, cwd=CHECKOUT, env=environment)
        self._actors = [manager, node]
        self.wait_until_up(node, lambda: cluster.list("Node"))
        self.wait_until_up(manager, lambda: cluster.get("ServiceAccount", "default", "default"))

    def _start(self, name, flags):
        return self.start(name, [program("kubernetes", name), *(f"--{flag}={value}" for flag, value in flags.items())])
