"""Tells one cluster from another without asking it, since it may be down."""

import contextlib
import os
from pathlib import Path
from urllib.parse import urlsplit

from ...module_utils._base.errors import Problem
from ...module_utils._kube.destination import SERVICE_ACCOUNT, find_destination
from ...module_utils._kube.names import digest
from .passes import FinishedPass

_THIS_MACHINE = ("localhost", "127.0.0.1")


def cluster_name(finished: FinishedPass) -> str | None:
    """Return the inventory's name for it, or else one of our own. Without a usable kubeconfig there is none."""
    if finished.host not in _THIS_MACHINE:
        return finished.host
    if finished.connection is None:
        return None
    try:
        server = urlsplit(find_destination(finished.connection, os.environ).server)
    except (Problem, ValueError):
        return None
    # From a pod, and through the operator's proxy, every cluster has the same address.
    if server.hostname in (os.environ.get("KUBERNETES_SERVICE_HOST"), "localhost"):
        with contextlib.suppress(OSError):
            return f"cluster-{digest(Path(SERVICE_ACCOUNT, 'ca.crt').read_text(), 8)}"
    return server.netloc.rpartition("@")[2] + server.path


def way_to_cluster(finished: FinishedPass) -> str:
    """Hash how the cluster is asked for, which stays the same while its kubeconfig is broken."""
    asked = [getattr(finished.connection, option, None) for option in ("kubeconfig", "context", "host")]
    return digest([finished.host, os.environ.get("KUBECONFIG"), *asked])
