"""Which namespaces are measured at one time, and which of those share their queries."""

from collections.abc import Mapping, Sequence

_MOST_WORKLOADS_AHEAD = 500
_MOST_NAMESPACES_AHEAD = 100
_LEAST_WORKLOADS_IN_A_GROUP = 20
# Prometheus gives a query one core, so one query for all would take longer than a few side by side.
_GROUPS = 4


def measured_with(batch: Sequence[str], later: Sequence[str], workloads: Mapping[str, int]) -> list[str]:
    """Add to a batch the namespaces that follow it, as long as a kill would lose little work."""
    names, total = list(batch), sum(workloads[name] for name in batch)
    for name in later:
        total += workloads[name]
        if total > _MOST_WORKLOADS_AHEAD or len(names) >= _MOST_NAMESPACES_AHEAD:
            break
        names.append(name)
    return names


def in_groups(workloads: Mapping[str, int]) -> list[list[str]]:
    """Divide namespaces, given how many workloads each has, into groups of like size. A large one stays alone."""
    size = max(_LEAST_WORKLOADS_IN_A_GROUP, min(sum(workloads.values()), _MOST_WORKLOADS_AHEAD) / _GROUPS)
    groups: list[list[str]] = []
    held = size
    for name, count in sorted(workloads.items(), key=lambda each: each[1] >= size):
        if held >= size or count >= size:
            groups.append([])
            held = 0
        groups[-1].append(name)
        held += count
    return groups
