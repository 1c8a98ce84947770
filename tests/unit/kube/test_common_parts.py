import copy
import json

from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.kubeloop.core.plugins.module_utils._kube.common_parts import with_parts_of
from ansible_collections.kubeloop.core.plugins.module_utils._kube.field_managers import managed_fields, slim

VALUES = st.recursive(
    st.sampled_from([None, 0, 1, "", "a"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=10,
)


def holding(spec, api_version="apps/v1"):
    return json.loads(json.dumps({"apiVersion": api_version, "spec": spec}))


@given(VALUES, VALUES)
def test_neither_object_changes(earlier, later):
    like = holding(earlier)
    assert with_parts_of(like, holding(later)) == holding(later)
    assert like == holding(earlier)


def test_equal_parts_are_kept_once_and_a_copy_can_still_be_edited():
    like = holding([{"name": "a", "limits": {"cpu": "1"}}])
    shared = with_parts_of(like, holding([{"name": name, "limits": {"cpu": "1"}} for name in "bc"]))
    assert shared["spec"][0]["limits"] is like["spec"][0]["limits"]
    edited = copy.deepcopy(shared)
    edited["spec"][0]["limits"]["cpu"] = "2"
    assert edited["spec"][1]["limits"] == {"cpu": "1"}


def test_true_does_not_become_1_in_a_custom_kind():
    like, obj = (holding({"jit": value}, "kubeloop.io/v1alpha1") for value in (1, True))
    assert with_parts_of(like, obj)["spec"]["jit"] is True


def test_what_a_manager_came_to_own_within_the_same_second_is_kept():
    def owning(field):
        entry = {"manager": "kubeloop", "time": "2025-03-04T10:00:00Z", "fieldsV1": {field: {}}}
        return slim({"apiVersion": "v1", "metadata": {"managedFields": [entry]}})

    assert managed_fields(with_parts_of(owning("f:a"), owning("f:b")))[0]["fieldsV1"] == {"f:b": {}}
