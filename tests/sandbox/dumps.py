"""A dump of every object that a cluster can list, and what in it is ours. It shares no code with the collection."""

import json
import re

from tests.sandbox.cluster import RequestFailed

_OURS = re.compile(r".{0,60}(kubeloop|idling\.(amazee|lagoon)|stormforge\.io|anthosapis).{0,60}", re.IGNORECASE)
# The runner's namespace, the name that the scenes give to an option file, and the label that they put on a Secret.
_USERS_OWN = re.compile(r"kubeloop-system|kubeloop\.co?nf|kubeloop\.io/credentials")


def dump(cluster, namespace=None):
    """Map Kind namespace/name to each object."""
    groups = cluster.read("/apis")["groups"]
    found = {}
    for prefix in ["/api/v1", *(f"/apis/{each['preferredVersion']['groupVersion']}" for each in groups)]:
        for resource in (cluster.read(prefix) or {}).get("resources", ()):
            if "list" in resource["verbs"] and (resource["namespaced"] or not namespace):
                path = "/".join((prefix, *(("namespaces", namespace) if namespace else ()), resource["name"]))
                found |= {_title(resource["kind"], each): each for each in _items(cluster, path)}
    return found | ({f"Namespace {namespace}": cluster.get("Namespace", None, namespace)} if namespace else {})


def traces(cluster, namespace=None):
    """Map each object that holds anything of ours to the first such place."""
    texts = {title: json.dumps(obj) for title, obj in dump(cluster, namespace).items()}
    matches = {title: _OURS.search(_USERS_OWN.sub("", text)) for title, text in texts.items()}
    return {title: match[0] for title, match in matches.items() if match}


def _items(cluster, path):
    try:
        return cluster.request("GET", path)["items"]
    except RequestFailed as error:
        if error.status != 404:  # a CRD that has just gone
            raise
        return []


def _title(kind, obj):
    return f"{kind} {'/'.join(filter(None, (obj['metadata'].get('namespace'), obj['metadata']['name'])))}"
