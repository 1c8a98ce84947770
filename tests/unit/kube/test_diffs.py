"""What --diff shows of a write."""

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._kube.diffs import marks_set_by
from ansible_collections.kubeloop.core.plugins.module_utils._kube.journal import Action, Journal


def thing(metadata=None, **fields):
    return {"kind": "Thing", "metadata": {"name": "web"} | (metadata or {}), **fields}


def shown(before, after, kind="Thing", spec=None):
    journal = Journal(keeps_diffs=True)
    journal.note_spec({"spec": spec})
    journal.add(Action("patch", kind, "shop", "web"), before, after)
    return [(each["before"], each["after"]) for each in journal.diffs]


def containers(*items):
    return thing(containers=list(items))


A, B = {"name": "a", "image": "a:1", "args": ["x"]}, {"name": "b", "image": "b:1"}
OURS = {"kubeloop.io/sleep": "{}", "idling.amazee.io/idled-at": "today", "oom.kubeloop.io/app": "1Gi"}
WRITES = {
    "only our marks": (thing(), thing({"annotations": OURS, "labels": {"stormforge.io/trial": "t"}}), []),
    "a mark on the pod template": (
        thing(spec={"template": {}}),
        thing(spec={"template": {"metadata": {"annotations": {"kubeloop.io/configmap-app": "1"}}}}),
        [],
    ),
    "what the server keeps": (thing({"generation": 1}, status={"a": 1}), thing({"generation": 2}, status={"a": 2}), []),
    "a record": (thing({"labels": {"kubeloop.io/record": "trial"}}, data={"status": "{}"}), None, []),
    "a field beside our marks": (
        thing(replicas=2),
        thing({"annotations": OURS}, replicas=0),
        [({"replicas": 2}, {"replicas": 0})],
    ),
    "a mark that people set": (
        thing({"annotations": {"kubeloop.io/paused": "true"}}),
        thing(),
        [({"metadata": {"annotations": {"kubeloop.io/paused": "true"}}}, {"metadata": {}})],
    ),
    "a stranger's mark that ends like ours": (
        thing(),
        thing({"labels": {"notkubeloop.io/a": "b"}}),
        [({"metadata": {}}, {"metadata": {"labels": {"notkubeloop.io/a": "b"}}})],
    ),
    "one item of a list, by its name": (
        containers(A, B),
        containers(A | {"image": "a:2"}, B),
        [({"containers": [{"name": "a", "image": "a:1"}]}, {"containers": [{"name": "a", "image": "a:2"}]})],
    ),
    "a new item": (containers(A), containers(B, A), [({"containers": []}, {"containers": [B]})]),
    "a new order": (
        containers(A, B),
        containers(B, A),
        [({"containers": [{"name": "a"}, {"name": "b"}]}, {"containers": [{"name": "b"}, {"name": "a"}]})],
    ),
    "namesakes stay whole": (containers(B, B), containers(B), [({"containers": [B, B]}, {"containers": [B]})]),
    "so do items without names": (
        containers("x", "y"),
        containers("x"),
        [({"containers": ["x", "y"]}, {"containers": ["x"]})],
    ),
    "what goes is only named": (thing({"uid": "1"}, spec={"large": True}), None, [(thing(), {})]),
    "what comes has no owner": (None, thing({"ownerReferences": [{"uid": "1"}]}, size=1), [({}, thing(size=1))]),
}


@pytest.mark.parametrize(("before", "after", "expected"), WRITES.values(), ids=WRITES)
def test_a_diff_has_what_users_care_about(before, after, expected):
    assert shown(before, after) == expected


def test_a_file_is_handed_to_ansible_as_text_without_control_characters():
    before, after = thing(data={"my.cnf": "a\nb\n", "mode": "1"}), thing(data={"my.cnf": "a\n\x1b[2J\n", "mode": "2"})
    expected = [({"data": {"mode": "1"}}, {"data": {"mode": "2"}}), ("a\nb\n", "a\n\\x1b[2J\n")]
    assert shown(before, after, "ConfigMap") == expected


def test_a_secrets_file_stays_masked():
    ((before, after),) = shown(thing(data={"f": "a\nb"}), thing(data={"f": "a\nc"}), "Secret")
    assert (before, after) == ({"data": {"f": "(hidden)"}}, {"data": {"f": "(hidden, changed)"}})


@pytest.mark.parametrize(
    "patch",
    [
        {"metadata": {"annotations": {"kubeloop.io/sleep": "{}"}}},
        [{"op": "add", "path": "/metadata/annotations/kubeloop.io~1sleep", "value": "{}"}],
        "metadata:\n  annotations:\n    kubeloop.io/sleep: {{ .Values.x }}",
        '{"metadata": {"annotations": {"kubeloop.io/sleep": "{}"}}}',
    ],
    ids=["a mapping", "a JSON patch", "YAML text", "JSON text"],
)
def test_a_users_own_patch_to_a_key_of_ours_shows(patch):
    ((_, after),) = shown(thing(), thing({"annotations": OURS}), spec={"patches": [{"patch": patch}]})
    assert after == {"metadata": {"annotations": {"kubeloop.io/sleep": "{}"}}}


def test_a_selector_sets_no_mark():
    assert marks_set_by({"selectors": ["idling.amazee.io/idled=true"], "apiVersion": "kubeloop.io/v1alpha1"}) == set()
