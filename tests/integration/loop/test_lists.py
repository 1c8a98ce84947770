"""Long lists, straight from the server, which compresses them and cuts them into pages."""

import json
import threading

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._kube import api, common_parts
from ansible_collections.kubeloop.core.plugins.module_utils._kube.cluster import Cluster
from ansible_collections.kubeloop.core.plugins.module_utils._kube.connection_options import ConnectionOptions
from ansible_collections.kubeloop.core.plugins.module_utils._kube.objects import CONFIG_MAP, NAMESPACE, Kind
from tests.integration.loop.mirror import MIRROR
from tests.sandbox.objects import config_map, ours
from tests.sandbox.processes import eventually
from tests.sandbox.proxy import refusal


@pytest.fixture
def opened(cluster, proxy):
    with Cluster(ConnectionOptions(host=proxy.url, api_key=cluster.token)) as opened:
        yield opened


@pytest.mark.parametrize("is_disabled", [False, True])
def test_a_long_list_is_compressed_unless_the_kubeconfig_says_no(
    cluster, control_plane, namespace, monkeypatch, is_disabled
):
    data, encodings = {"text": "a" * 200_000}, []
    cluster.create(config_map("large", namespace, data))
    config = json.loads(control_plane.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["disable-compression"] = is_disabled
    with Cluster(ConnectionOptions(kubeconfig=config)) as opened:
        transport = opened.client().api.transport
        exchange = transport._exchange

        def noting(*request):
            response = exchange(*request)
            encodings.append(response.headers.get("Content-Encoding"))
            return response

        monkeypatch.setattr(transport, "_exchange", noting)
        assert [each["data"] for each in opened.client().select(CONFIG_MAP, namespace)] == [data]
    assert encodings[-1] == (None if is_disabled else "gzip")


@pytest.mark.parametrize("kind", [CONFIG_MAP, MIRROR.kind], ids=["built in", "custom"])
def test_the_next_page_is_asked_for_before_this_one_is_used(opened, cluster, proxy, namespace, monkeypatch, kind):
    data, names, is_asked = {"continue": "a-decoy"}, list("abcde"), threading.Event()
    cluster.create_all(
        config_map(name, namespace, data) if kind == CONFIG_MAP else ours("Mirror", name, namespace, {"data": data})
        for name in names
    )
    monkeypatch.setattr(api, "_PAGE_SIZE", 2)
    monkeypatch.setattr(common_parts, "_OBJECTS_KEPT_APART", 2)
    proxy.before(lambda request: "continue" in request.query, is_asked.set)
    items = opened.client().scan(kind, namespace)
    first = next(items)
    assert is_asked.wait(60)
    assert [each["metadata"]["name"] for each in (first, *items)] == names
    assert len([each for each in proxy.requests if "limit" in each.query]) == 3


@pytest.mark.parametrize(("kept_apart", "is_shared"), [(4, True), (5, False)])
def test_the_objects_of_a_long_list_share_their_parts_from_the_first(
    opened, cluster, namespace, monkeypatch, kept_apart, is_shared
):
    cluster.create_all(ours("Mirror", name, namespace, {"data": {"colour": "red"}}) for name in "abcde")
    monkeypatch.setattr(api, "_PAGE_SIZE", 2)
    monkeypatch.setattr(common_parts, "_OBJECTS_KEPT_APART", kept_apart)
    first, second = opened.client().select(MIRROR.kind, namespace)[:2]
    assert (first["spec"] is second["spec"]) == is_shared


@pytest.mark.parametrize("read", ["scan", "select"])
def test_a_read_that_must_be_current_never_takes_an_early_list(opened, cluster, proxy, namespace, read):
    opened.ask_ahead(CONFIG_MAP)
    opened._api._asked_ahead[CONFIG_MAP][1].result()
    cluster.create(config_map(f"late-{namespace}", namespace))
    found = getattr(opened.client(fresh=True), read)(CONFIG_MAP, None)
    assert f"late-{namespace}" in [each["metadata"]["name"] for each in found]


def test_reading_ahead_keeps_to_the_scope_and_leaves_a_refusal_to_whoever_needs_the_list(opened, proxy, namespace):
    kinds = [NAMESPACE, CONFIG_MAP, Kind("example.org/v1", "Absent")]
    opened.discover_ahead(kinds)
    with opened.reading_ahead(kinds):
        pass
    assert sorted(each.path for each in proxy.requests) == ["/api/v1", "/apis/example.org/v1"]
    proxy.reset()
    proxy.on(lambda request: request.path == "/api/v1/configmaps", refusal(403))
    opened.allow_cluster_wide_lists()
    with opened.reading_ahead(kinds):
        eventually(lambda: any(each.path == "/api/v1/namespaces" for each in proxy.requests), "the list to be begun")
    proxy.requests.clear()
    assert opened.client().find(NAMESPACE, None, namespace)
    assert opened.client().select(CONFIG_MAP, namespace) == []
    assert [each.path for each in proxy.requests] == [f"/api/v1/namespaces/{namespace}/configmaps"]
