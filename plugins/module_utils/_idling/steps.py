"""The order of the steps for one namespace."""

import functools
from collections.abc import Callable

from .._kube.names import PAUSE_ANNOTATION
from .._kube.objects import NAMESPACE, is_terminating
from .._loop.attempt import Attempt
from .._loop.outcomes import Outcome, skipped
from .._loop.runner import naming_unfinished
from .act import NamespaceMemo, NamespaceWriter
from .decide.plan import IdlePlan
from .decide.scope import MatchMemo, workload_matches
from .decide.self_service import noting_self_service
from .decide.solos import for_solos, plan_after_solos, plan_solos, with_solos_apart
from .decide.stages import next_plan
from .decide.verdict import reach_verdict
from .diverting.act import divert, diverting_after_failure, refuse_stale_sleep
from .intake import serve_request, take_over
from .metering import TrafficMeter
from .notices import tell_owner
from .observe import look_up, read_namespace
from .observed import NotYetRead, ObservedNamespace, PolicyAssignment
from .report import namespace_outcome, unfinished_in


def reconcile_namespace(
    attempt: Attempt[PolicyAssignment],
    meter: TrafficMeter,
    judge: Callable[[ObservedNamespace], IdlePlan] = reach_verdict,
) -> Outcome:
    """Read one namespace, reach a verdict, carry that out stage by stage, and say why it is as it is."""
    policy = attempt.spec.policy
    if attempt.spec.unreadable:
        raise attempt.spec.unreadable
    namespace = attempt.kube.find(NAMESPACE, None, attempt.subject.name)
    if namespace is None or is_terminating(namespace):
        return skipped("Deleted", "It is being deleted.")
    if attempt.is_paused(namespace) or (policy and policy.name and attempt.is_paused(policy.manifest)):
        paused = skipped("Paused", f"It or its policy is paused by the annotation {PAUSE_ANNOTATION}.")
        return naming_unfinished(attempt, paused, lambda attempt: unfinished_in(namespace))

    def decided(decide: Callable[[ObservedNamespace], IdlePlan], seen: ObservedNamespace) -> IdlePlan:
        while True:
            try:
                return decide(seen)
            except NotYetRead as need:
                seen = look_up(attempt, meter, seen, need)

    seen = read_namespace(attempt, namespace, attempt.subject.memo(NamespaceMemo).sizes_before_pause)
    attempt.subject.memo(MatchMemo).workloads = workload_matches(seen)
    seen = serve_request(attempt, take_over(attempt, tell_owner(attempt, seen)))
    writer, was_waking = NamespaceWriter(attempt, seen.note), seen.is_waking
    plan = with_solos_apart(decided(judge, noting_self_service(seen)))
    seen = plan.seen
    with diverting_after_failure(attempt):
        while stage := plan.then:
            plan = decided(functools.partial(next_plan, plan), seen)
            attempt.log_decision(f"{plan.verdict.move} ({plan.verdict.reason}), stage {stage}: {len(plan.steps)} steps")
            refuse_stale_sleep(attempt, plan)
            seen = writer.carry_out(plan)
        for plan_next in (plan_solos, plan_after_solos) if seen.solos or seen.note.solos else ():
            plan = decided(functools.partial(plan_next, plan), for_solos(seen))
            seen = writer.carry_out(plan)
    divert(attempt, seen)
    return namespace_outcome(attempt, seen, plan, was_waking=was_waking)
