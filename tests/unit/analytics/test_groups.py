import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._analytics.decide.groups import in_groups, measured_with

GROUPS = {
    "a few small ones share": ([1, 5, 3], [3]),
    "many make four groups": ([5] * 40, [10] * 4),
    "a large one stays alone": ([2, 400, 2], [2, 1]),
    "no group grows with the round": ([100] * 10, [2] * 5),
    "none": ([], []),
}


@pytest.mark.parametrize(("workloads", "lengths"), GROUPS.values(), ids=GROUPS)
def test_namespaces_are_grouped_by_their_workloads(workloads, lengths):
    sizes = {f"n{number}": count for number, count in enumerate(workloads)}
    groups = in_groups(sizes)
    assert ([len(each) for each in groups], sorted(name for each in groups for name in each)) == (
        lengths,
        sorted(sizes),
    )


@pytest.mark.parametrize(("each", "measured"), [(1, 100), (10, 50), (200, 10)])
def test_little_is_measured_ahead_of_a_checkpoint(each, measured):
    names = [str(number) for number in range(300)]
    assert measured_with(names[:10], names[10:], dict.fromkeys(names, each)) == names[:measured]
