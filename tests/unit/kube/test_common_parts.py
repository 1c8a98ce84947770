import copy
import json

from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.kubeloop.core.plugins.module_utils._kube.common_parts import Compactor, with_parts_of
from ansible_collections.kubeloop.core.plugins.module_utils._kube.field_managers import managed_fields, slim
from ansible_collections.kubeloop.core.plugins.module_utils._kube.objects import POD, Kind

VALUES = st.recursive(
    st.sampled_from([None, 0, 1, "", "a"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=10,
)


def holding(spec):
    return json.loads(json.dumps({"spec": spec}))


@given(VALUES, VALUES)
def test_neither_object_changes(earlier, later):
    like = holding(earlier)
    assert with_parts_of(like, holding(later), POD) == holding(later)
    assert like == holding(earlier)


def test_equal_parts_are_kept_once_and_a_copy_can_still_be_edited():
    like = holding([{"name": "a", "limits": {"cpu": "1"}}])
    shared = with_parts_of(like, holding([{"name": name, "limits": {"cpu": "1"}} for name in "bc"]), POD)
    assert shared["spec"][0]["limits"] is like["spec"][0]["limits"]
    edited = copy.deepcopy(shared)
    edited["spec"][0]["limits"]["cpu"] = "2"
    assert edited["spec"][1]["limits"] == {"cpu": "1"}


def test_true_does_not_become_1_in_a_custom_kind():
    like, obj = (holding({"jit": value}) for value in (1, True))
    assert with_parts_of(like, obj, Kind("kubeloop.io/v1alpha1", "ParameterSet"))["spec"]["jit"] is True


def test_what_a_manager_came_to_own_within_the_same_second_is_kept():
    def owning(field):
        entry = {"manager": "kubeloop", "time": "2025-03-04T10:00:00Z", "fieldsV1": {field: {}}}
        return slim({"metadata": {"managedFields": [entry]}})

    assert managed_fields(with_parts_of(owning("f:a"), owning("f:b"), POD))[0]["fieldsV1"] == {"f:b": {}}


def test_an_object_that_is_too_deep_to_walk_stays_as_it_is():
    deep = {}
    for _level in range(5000):
        deep = {"below": deep}
    assert with_parts_of(None, deep, POD) is deep


def test_only_a_kind_with_many_objects_is_compacted():
    compactor = Compactor()
    specs = [compactor.compact(POD, holding({"a": "b"}))["spec"] for _count in range(2000)]
    assert (specs[0] is specs[1], specs[-2] is specs[-1]) == (False, True)


def test_an_object_shares_with_its_namesake_in_another_namespace():
    compactor = Compactor()
    objects = (holding({"app": name}) | {"metadata": {"name": name}} for name in ["web", "worker"] * 1000)
    specs = [compactor.compact(POD, each)["spec"] for each in objects]
    assert specs[-1] is specs[-3]
