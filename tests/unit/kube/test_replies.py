import json

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._kube import replies
from ansible_collections.kubeloop.core.plugins.module_utils._kube.field_managers import managed_fields


def entry(fields, **more):
    head = {"manager": "helm", "operation": "Apply", "apiVersion": "apps/v1", "time": "2025-03-04T10:00:00Z"}
    return head | {"fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {key: {} for key in fields}}} | more


def workload(*entries, **more):
    return {"metadata": {"name": "web", "managedFields": list(entries)}, "spec": {"args": ["]"]} | more}


def text_of(value, **how):
    return json.dumps(value, separators=(",", ":"), **how).encode()


OWN, STATUS = entry(["f:replicas"]), entry(["f:ready"], subresource="status")


@pytest.mark.parametrize("sort_keys", [False, True], ids=["built in", "custom"])
@pytest.mark.parametrize(
    "obj",
    [
        pytest.param(workload(), id="no entry"),
        pytest.param(workload(OWN, STATUS), id="a subresource last"),
        pytest.param(workload(STATUS, OWN), id="a subresource first"),
        pytest.param(workload(entry(['k:{"name":"a}}]"}']), OWN), id="a key that looks like the end"),
        pytest.param(workload(OWN, entry(["f:größe"])), id="a key beyond ASCII"),
        pytest.param(workload(OWN, OWN | {"manager": "a]"}), id="a bracket in a manager's name"),
        pytest.param(workload(OWN, {"manager": "old", "time": None, "fieldsV1": {}}), id="an entry without a time"),
        pytest.param(workload(OWN, template=workload(STATUS)), id="entries pasted into a template"),
        pytest.param(workload(OWN, note=text_of(workload(OWN)).decode()), id="entries quoted in text"),
    ],
)
def test_an_object_reads_as_it_was_sent(obj, sort_keys):
    single, listed = (text_of(each, sort_keys=sort_keys, ensure_ascii=False) for each in (obj, {"items": [obj, obj]}))
    for read in (replies.decode_objects(single, is_list=False), *replies.decode_objects(listed, is_list=True)["items"]):
        assert (read["spec"], managed_fields(read)) == (obj["spec"], obj["metadata"]["managedFields"])


def test_the_sets_of_a_built_in_kind_do_not_reach_the_decoder(monkeypatch):
    decoded = []
    monkeypatch.setattr(replies, "decode_json", lambda text: decoded.append(text) or json.loads(text))
    replies.decode_objects(text_of({"items": [workload(OWN, STATUS), workload(STATUS, OWN)]}), is_list=True)
    assert [b"f:spec" in text for text in decoded] == [False]
