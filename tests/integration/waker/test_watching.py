"""A watch that the server ends, or for a kind that it lacks."""

import contextlib
import json
import queue
import threading

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._kube.api import Resource
from ansible_collections.kubeloop.core.plugins.module_utils._kube.cluster import Cluster
from ansible_collections.kubeloop.core.plugins.module_utils._kube.connection_options import ConnectionOptions
from ansible_collections.kubeloop.core.plugins.module_utils._kube.objects import CONFIG_MAP, Kind
from ansible_collections.kubeloop.core.plugins.module_utils._kube.watching import KindWatch
from tests.sandbox.objects import config_map
from tests.sandbox.proxy import DROP, Reply, refusal

pytestmark = pytest.mark.slow
EXPIRED = Reply(200, json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": 410}}).encode())


@contextlib.contextmanager
def watching(proxy, kind, plural, namespace):
    """Yield the queue of what it reports, as a name or None for what is gone."""
    reported, cluster = queue.Queue(), Cluster(ConnectionOptions(host=proxy.url, api_key=proxy.cluster.token))

    def on_change(uid, obj, is_news):
        reported.put(obj and obj["metadata"]["name"])

    watch = KindWatch(
        cluster.client().api.transport, Resource(kind, plural, True, frozenset()), namespace, {}, on_change
    )
    with cluster:
        watch.start()
        try:
            yield reported
        finally:
            watch.stop()


@pytest.mark.parametrize("ending", [EXPIRED, DROP, refusal(401)], ids=["expired", "dropped", "refused"])
def test_what_happened_while_a_watch_was_broken_is_found_by_a_new_list(cluster, proxy, namespace, ending):
    def change_unseen(request, forward):
        cluster.delete("ConfigMap", namespace, "old")
        cluster.create(config_map("new", namespace))
        return ending

    def is_watch(request):
        return "watch" in request.query

    cluster.create(config_map("old", namespace))
    proxy.on(is_watch, lambda request, forward: threading.Event().wait())
    proxy.on(is_watch, change_unseen, times=1)
    with watching(proxy, CONFIG_MAP, "configmaps", namespace) as reported:
        assert [reported.get(timeout=60) for _ in range(3)] == ["old", "new", None]


def test_a_kind_that_the_cluster_lacks_has_no_objects(proxy, namespace):
    with watching(proxy, Kind("absent.example.org/v1", "Route"), "routes", namespace) as reported:
        assert reported.empty()
