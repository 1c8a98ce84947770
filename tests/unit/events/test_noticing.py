"""Which changes call for a pass."""

import pytest

from ansible_collections.kubeloop.core.plugins.plugin_utils._events.noticing import Role, calls_for_a_pass, sighting_of

UNIDLE, REQUEST, STAY = "idling.amazee.io/unidle", "kubeloop.io/request", "kubeloop.io/awake-until"
PAUSED, NOTE, FORCE_IDLED = "kubeloop.io/paused", "kubeloop.io/idling", "idling.amazee.io/force-idled"
SPEC = {"f:spec": {}}


def by(manager, fields, second=0, **more):
    return {"manager": manager, "fieldsV1": fields, "time": f"2025-03-04T02:00:0{second}Z", **more}


def owning(section, key):
    return {"f:metadata": {f"f:{section}": {f"f:{key}": {}}}}


def obj(*writers, **metadata):
    return {"managedFields": writers or [by("kubectl", SPEC)], "generation": 1, "name": "web"} | metadata


def noticed(role, before, after, is_one_write=True):
    def seen(metadata, version):
        return metadata and sighting_of({"kind": "Any", "metadata": {"resourceVersion": version} | metadata}, role)

    return calls_for_a_pass(role, seen(before, "1"), seen(after, "2"), is_one_write=is_one_write)


USER, WE, WE_LATER = by("kubectl", SPEC), by("kubeloop", SPEC), by("kubeloop", SPEC, 1)
OUR_STAY = by("kubeloop", owning("annotations", STAY))
SUBJECT, NAMESPACE, WORKLOAD = Role
CALLS = {
    "a new object": (SUBJECT, None, obj()),
    "a new object without field managers": (SUBJECT, None, obj(managedFields=None)),
    "an edit": (SUBJECT, obj(), obj(generation=2)),
    "an edit beside an old one of ours": (SUBJECT, obj(USER, WE), obj(USER, WE, generation=2)),
    "an edit of our child": (SUBJECT, obj(WE), obj(USER, WE, generation=2)),
    "a deletion": (SUBJECT, obj(), None),
    "a deletion that a finalizer holds": (SUBJECT, obj(), obj(deletionTimestamp="2025-03-04T02:00:00Z")),
    "run-now again": (SUBJECT, *(obj(annotations={"kubeloop.io/run-now": text}) for text in "ab")),
    "retry of our child": (SUBJECT, obj(WE), obj(WE, annotations={"kubeloop.io/retry": "1"})),
    "the end of a pause": (SUBJECT, obj(annotations={PAUSED: "true"}), obj()),
    "a new namespace": (NAMESPACE, None, obj()),
    "a trigger": (NAMESPACE, obj(), obj(labels={UNIDLE: "true"})),
    "Lagoon's trigger": (NAMESPACE, obj(), obj(labels={"idling.lagoon.sh/force-scaled": "true"})),
    "a label that a policy may select by": (NAMESPACE, obj(labels={"env": "preview"}), obj()),
    "kube-downscaler's hours": (NAMESPACE, obj(), obj(annotations={"downscaler/uptime": "always"})),
    "a stay": (NAMESPACE, obj(), obj(annotations={STAY: "3h"})),
    "our stay, cut short": (NAMESPACE, obj(OUR_STAY, annotations={STAY: "3h"}), obj(by("kubeloop", {}))),
    "a request": (WORKLOAD, None, obj(WE, labels={REQUEST: "wake"})),
    "another request": (WORKLOAD, obj(labels={REQUEST: "wake"}), obj(labels={REQUEST: "sleep"})),
}
CALLS_NOT = {
    "a status": (SUBJECT, obj(), obj(USER, by("kubeloop", {"f:status": {}}, subresource="status"))),
    "a status without a subresource": (SUBJECT, obj(), obj(USER, by("kubeloop", {"f:status": {}}), generation=2)),
    "our child": (SUBJECT, None, obj(WE)),
    "our edit of it": (SUBJECT, obj(WE), obj(WE, generation=2)),
    "its deletion": (SUBJECT, obj(WE), None),
    "our patch": (SUBJECT, obj(USER, WE), obj(USER, WE_LATER, generation=2)),
    "our label taken off": (SUBJECT, obj(labels={"kubeloop.io/search": "a"}), obj()),
    "a stranger's annotation": (SUBJECT, obj(), obj(annotations={"example.org/seen": "now"})),
    "a trigger taken off": (NAMESPACE, obj(labels={UNIDLE: "true"}), obj()),
    "a trigger of ours": (NAMESPACE, obj(), obj(by("kubeloop", owning("labels", UNIDLE)), labels={UNIDLE: "true"})),
    "our markers": (NAMESPACE, obj(), obj(labels={"idling.amazee.io/idled": "true"}, annotations={NOTE: "{}"})),
    "a stay that we grant": (NAMESPACE, obj(annotations={STAY: "3h"}), obj(OUR_STAY, annotations={STAY: "noon"})),
    "a stay that we end": (NAMESPACE, obj(annotations={STAY: "3h"}), obj(annotations={NOTE: "{}"})),
    "a stay that a trigger ends": (NAMESPACE, obj(labels={FORCE_IDLED: "true"}, annotations={STAY: "3h"}), obj()),
    "a namespace that is gone": (NAMESPACE, obj(), None),
    "a request taken off": (WORKLOAD, obj(labels={REQUEST: "wake"}), None),
    "a rollout": (WORKLOAD, obj(labels={REQUEST: "wake"}), obj(labels={REQUEST: "wake", "a": "b"}, generation=2)),
}


@pytest.mark.parametrize("situation", CALLS.values(), ids=CALLS)
def test_a_pass_is_called_for_by(situation):
    assert noticed(*situation)


@pytest.mark.parametrize("situation", CALLS_NOT.values(), ids=CALLS_NOT)
def test_no_pass_is_called_for_by(situation):
    assert not noticed(*situation)


def test_after_a_gap_whatever_was_written_counts_and_nothing_else():
    triggered = obj(labels={UNIDLE: "true"})
    assert noticed(NAMESPACE, triggered, triggered, is_one_write=False)
    assert not noticed(NAMESPACE, triggered, triggered | {"resourceVersion": "1"}, is_one_write=False)


def test_no_text_but_legal_names_is_kept():
    jinja = "{{ 6 * 7 }}"
    metadata = obj(name=jinja, namespace="shop", labels={"a": jinja}, annotations={PAUSED: jinja}, resourceVersion="1")
    sighting = sighting_of({"kind": "Trial", "metadata": metadata}, SUBJECT)
    assert sighting.address == {"kind": "Trial", "namespace": "shop"}
    assert jinja not in repr(sighting)
