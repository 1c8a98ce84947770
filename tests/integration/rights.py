"""A service account with exactly the rules that the role install grants for one module."""

import yaml

from tests.sandbox.names import unique_name
from tests.sandbox.objects import manifest
from tests.sandbox.processes import CHECKOUT

_RBAC = "rbac.authorization.k8s.io"


def token_with_shipped_rights(cluster, module, namespaces=None, more=()):
    """The rules are bound in these namespaces alone, or else cluster-wide. ``more`` names further files of rules."""
    name = unique_name("runner")
    files = [
        CHECKOUT / f"roles/install/files/rules/{part}.yml"
        for part in ("common", module, *more)
        if isinstance(part, str)
    ]
    rules = [rule for file in files for rule in yaml.safe_load(file.read_text())]
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": name}],
    }
    cluster.create(manifest("v1", "ServiceAccount", name, "default"))
    cluster.create(manifest(f"{_RBAC}/v1", "ClusterRole", name, rules=rules))
    for namespace in namespaces or [None]:
        cluster.create(
            manifest(f"{_RBAC}/v1", "RoleBinding" if namespace else "ClusterRoleBinding", name, namespace, **binding)
        )
        cluster.wait_until_allowed(f"system:serviceaccount:default:{name}", "create", "events", namespace)
    return cluster.token_of("default", name)
