"""Names, selectors and exclusions that match nothing. Most are typos, and would otherwise pass for a green run."""

import fnmatch
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..._base.errors import suggestion
from ..._kube.objects import name_of
from ..._workloads.kinds import HPA
from ..observed import IdlePolicy, ObservedNamespace, PolicyAssignment
from ..spec import IdleOptions
from .policies import sees_all_of
from .selecting import is_selected

_MOST_NAMED = 10


@dataclass(frozen=True)
class WorkloadMatches:
    """What the filters of a policy found in one namespace."""

    has_workloads: bool
    has_selected: bool
    unused_exclusions: frozenset[str]


def workload_matches(seen: ObservedNamespace) -> WorkloadMatches:
    workloads, exclusions = seen.everything, seen.spec.exclude_workloads
    unused = exclusions.unused([each.obj for each in workloads]) if exclusions else ()
    return WorkloadMatches(
        bool(workloads),
        any(is_selected(seen, each) for each in workloads),
        frozenset(text for text in unused if HPA.kind.lower() not in text.lower()),  # most passes list no HPAs
    )


def unmatched_namespaces(
    policies: Sequence[IdlePolicy], assignments: Sequence[PolicyAssignment], options: IdleOptions
) -> Iterator[str]:
    """Yield a warning for each name, selector and exclusion that fits none of the namespaces that were read."""
    names = [name_of(each.namespace) for each in assignments]
    covered = (each for each in assignments if each.is_covered or each.idles_cli)
    matched = {policy.key for each in covered for policy in (each.policy, *each.overruled) if policy}
    for policy in policies:
        if policy.fault or not sees_all_of(policy, options):
            continue
        spec, start = policy.spec, _start_of(policy)
        named = [name for name in spec.namespaces or () if not options.protects(name)]
        missing = sorted(set(named).difference(names))
        for name in missing[:_MOST_NAMED]:
            yield f"{start}Namespace {name} does not exist, or is being deleted. Check the name."
        if policy.key not in matched and not missing and (spec.namespace_selector or named):
            selector = f" with the labels {spec.namespace_selector}" if spec.namespace_selector else ""
            yield f"{start}No namespace{selector} is covered. Check the selectors and the exclusions."
        patterns = (each for each in spec.exclude_namespaces or () if not options.protects(each))
        for pattern in itertools.islice((each for each in patterns if not fnmatch.filter(names, each)), _MOST_NAMED):
            yield f"{start}The exclusion {pattern} matches no namespace.{suggestion(pattern, names)}"


def unmatched_workloads(policy: IdlePolicy, found: Sequence[WorkloadMatches]) -> Iterator[str]:
    """Yield a warning for each filter that fits no workload in any of the policy's namespaces."""
    if any(each.has_workloads for each in found):
        if not any(each.has_selected for each in found):
            yield f"{_start_of(policy)}No workload has the labels {policy.spec.workload_selector}. Check the selectors."
        for pattern in sorted(frozenset.intersection(*(each.unused_exclusions for each in found)))[:_MOST_NAMED]:
            yield f"{_start_of(policy)}The exclusion {pattern} matches no workload, so it keeps none awake."


def _start_of(policy: IdlePolicy) -> str:
    return "" if policy.is_task else f"{policy.title}: "


@dataclass
class MatchMemo:
    """What the filters have matched in one namespace, kept until all namespaces of the policy are known."""

    workloads: WorkloadMatches | None = None
