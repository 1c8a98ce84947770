"""What a pass says: why each namespace is as it is, what its sleep frees, and the status of each policy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from .._base.errors import listing
from .._base.times import format_time, time_or_none
from .._kube.objects import Object, dig, name_of
from .._loop.attempt import Attempt
from .._loop.outcomes import Outcome, deferred, done, failed, skipped, waiting
from .._loop.subjects import SubjectReport
from .._workloads.idled import is_marked_idled
from .._workloads.lookups import Managers
from .._workloads.next_deploy import foretell_deploy
from .act import NamespaceMemo
from .decide.annotations import not_obeyed
from .decide.freed import FreedResources, freed_by, savings_so_far
from .decide.plan import WAKE_REQUESTED, IdlePlan
from .decide.policies import sees_all_of
from .observed import IdlePolicy, ObservedNamespace, PolicyAssignment
from .savings import savings_result
from .state import NAMESPACE_NOTE, IdlePhase, NamespaceNote

_MOST_LISTED = 20
_MOST_RIVALS = 10
_LOOK_AGAIN_WHEN_DEFERRED = timedelta(minutes=1)


def namespace_outcome(attempt: Attempt[Any], seen: ObservedNamespace, plan: IdlePlan, *, was_waking: bool) -> Outcome:
    """Say what state the last plan has left a namespace in, why, until when, and what that frees."""
    verdict, touched = plan.verdict, attempt.subject.memo(NamespaceMemo).touched.values()
    moved = [each for each in touched if each.pair not in seen.solos]
    phase, until = IdlePhase.ASLEEP if seen.sleepers else IdlePhase.AWAKE, verdict.until
    if plan.awaited:
        phase, until = IdlePhase.WAKING, None
        message = f"Waking, because {verdict.why}. Not yet ready: {listing(plan.awaited)}."
        outcome = waiting("Waking", message, why=f"Due to be awake, because {verdict.why}.")
    elif delay := plan.delay:
        say, until = done if delay.until else deferred, delay.until
        again = min(filter(None, (until or seen.now + _LOOK_AGAIN_WHEN_DEFERRED, verdict.until)))
        message = f"Due to sleep, because {verdict.why}, but {delay.why}."
        outcome = say(delay.reason, message, why=message, requeue_at=again)
    elif verdict.is_up:
        until = until or (time_or_none(seen.awake_until) if verdict.reason == WAKE_REQUESTED else None)
        phase, until = IdlePhase.AWAKE, until if until and until > seen.now else None
        outcome = _settled(plan, "Awake", until)
        if moved or was_waking:
            attempt.event("Woke", outcome.message, about=seen.obj)
    else:
        outcome = _settled(plan, "Asleep" if phase == IdlePhase.ASLEEP else None, until)
        if any(workload.sleep for workload in moved):
            attempt.event("Idled", outcome.message, about=seen.obj)
    if verdict.warning:
        attempt.task.warn(verdict.warning)
    policy, managers = seen.assignment.policy, Managers(attempt.kube)
    asleep, savings = [each for each in seen.workloads if each.sleep], savings_so_far(seen)
    freed = FreedResources.total(freed_by(each, each.sleep) for each in asleep)
    if solos := sorted(seen.note.solos):
        outcome = replace(
            outcome,
            message=f"{outcome.message} Asleep on their own: {listing(solos)}.",
            why=f"{outcome.why} Due to sleep on their own: {listing(solos)}.",
        )
    if plan.look_again_at and not plan.awaited:
        outcome = replace(outcome, requeue_at=min(plan.look_again_at, outcome.requeue_at or plan.look_again_at))
    extra = {
        "state": phase.value,
        "until": until and format_time(until),
        "policy": policy.key if policy and not policy.is_task else None,
        "freed": freed.as_result(),
        "savings": savings_result([savings]),
        "managed_by": sorted({manager for each in touched for manager in managers.of(each.obj)})[:_MOST_LISTED],
        "left_alone": dict(sorted(_left_alone(attempt, seen, plan).items())[:_MOST_LISTED]),
    }
    extra |= foretell_deploy(attempt, (each.obj for each in asleep), "Wake the namespace first")
    why = outcome.why if attempt.kube.journal.actions else None
    return replace(outcome, why=why, extra=extra, payload=(freed, savings))


def task_totals(reports: Sequence[SubjectReport]) -> dict[str, Any]:
    payloads = [each.outcome.payload for each in reports if each.outcome.payload]
    return {
        "freed": FreedResources.total(freed for freed, savings in payloads).as_result(),
        "savings": savings_result(savings for freed, savings in payloads),
    }


def _left_alone(attempt: Attempt[Any], seen: ObservedNamespace, plan: IdlePlan) -> dict[str, str]:
    """Say by label what the pass did not touch or did not obey. An unchanged entry is not shown, so warn as well."""
    ignored = not_obeyed(seen) if seen.assignment.has_rules else {}
    for key in sorted({key for keys in ignored.values() for key in keys})[:_MOST_LISTED]:
        attempt.task.warn(f"{key} is set where it is not obeyed. With report: all, left_alone says where and why.")
    still_asleep = {each.label: "It is paused, so it sleeps on." for each in seen.paused if each.sleep}
    said = {label: listing(list(keys.values()), " ") for label, keys in ignored.items()}
    for label, cause in (dict(plan.left_alone) | still_asleep).items():
        is_said = any(key in cause for key in ignored.get(label, ())) and len(ignored[label]) == 1
        said[label] = cause if is_said or label not in said else f"{cause} {said[label]}"
    return said


def unfinished_in(namespace: Object) -> str:
    note = NAMESPACE_NOTE.read(namespace) or NamespaceNote()
    return "Its wake is not finished, so some workloads may still sleep." if note.phase == IdlePhase.WAKING else ""


def _settled(plan: IdlePlan, state: str | None, until: datetime | None) -> Outcome:
    """Word the outcome of a verdict that has been carried out. A sleep that found nothing to idle has no state."""
    verdict = plan.verdict
    message = why = f"Due to sleep, because {verdict.why}, but there is nothing to idle."
    if state:
        rest = f"{f' until {format_time(until)}' if until else ''}, because {verdict.why}."
        message, why = f"{state}{rest}", f"Due to {'sleep' if state == 'Asleep' else 'be awake'}{rest}"
    soon = plan.seen.now + verdict.look_again_in if verdict.look_again_in else None
    return done(verdict.reason, message, why=why, requeue_at=min(filter(None, (until, soon)), default=None))


@dataclass
class _PolicyTally:
    """How many namespaces a policy won and lost, to whom, and how those that it won have fared."""

    namespaces: int = 0
    asleep: int = 0
    overruled: int = 0
    rivals: set[str] = field(default_factory=set)
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    has_moved: bool = False


class PolicyReporter:
    """Gives each IdlePolicy its status and outcome, once its namespaces have been reconciled."""

    def __init__(
        self, policies: Sequence[IdlePolicy], assignments: Sequence[PolicyAssignment], reports: Sequence[SubjectReport]
    ) -> None:
        self._policies = {(policy.manifest["kind"], policy.namespace, policy.name): policy for policy in policies}
        self._tallies: dict[str, _PolicyTally] = defaultdict(_PolicyTally)
        outcomes = {report.subject.name: report.outcome for report in reports}
        moved = {report.subject.name for report in reports if report.journal.actions}
        for assignment in assignments:
            if assignment.policy and assignment.is_covered:
                name, winner = name_of(assignment.namespace), assignment.policy.key
                tally, state = self._tallies[winner], outcomes[name].extra.get("state") if name in outcomes else None
                tally.namespaces += 1
                tally.has_moved |= name in moved
                tally.asleep += state == "asleep" if state else is_marked_idled(assignment.namespace)
                if name in outcomes:
                    tally.outcomes[name] = outcomes[name]
                for loser in assignment.overruled:
                    self._tallies[loser.key].overruled += 1
                    self._tallies[loser.key].rivals.add(winner)

    def report(self, attempt: Attempt[Any]) -> Outcome:
        subject = attempt.subject
        policy = self._policies[subject.kind.kind, subject.namespace, subject.name]
        if dig(subject.manifest, "metadata", "generation") != dig(policy.manifest, "metadata", "generation"):
            message = "It was edited during this pass. The next one follows it."
            return skipped("Edited", message, requeue_at=attempt.now)
        if policy.fault:
            raise policy.fault
        if not sees_all_of(policy, attempt.task.options):
            return skipped("PartlyInScope", "This run saw only some of its namespaces, so its status is left as it is.")
        tally = self._tallies.get(policy.key) or _PolicyTally()
        counts = {"namespaces": tally.namespaces, "asleep": tally.asleep, "overruled": tally.overruled}
        if not policy.is_sleep_info:
            attempt.set_status(counts | {"overruledBy": sorted(tally.rivals)[:_MOST_RIVALS]})
        elif tally.overruled:
            attempt.warn(f"It has no effect, since {listing(sorted(tally.rivals))} governs its namespace. Join them.")
        elif (operation := "SLEEP" if tally.asleep else "WAKE_UP") != attempt.status.get("operation", "WAKE_UP"):
            attempt.set_status({"operation": operation, "lastScheduleTime": format_time(attempt.now)})
        return _policy_outcome(tally)


def _policy_outcome(tally: _PolicyTally) -> Outcome:
    ordered = sorted(tally.outcomes.items())
    if failures := [f"{name}: {each.message}" for name, each in ordered if each.state == "failed"]:
        return failed("NamespaceFailed", listing(failures, " "))
    # The namespaces have done the waiting, so the task does not stay for their policy as well.
    if pending := [f"{name} ({each.reason})" for name, each in ordered if each.state in ("waiting", "deferred")]:
        return deferred("InProgress", f"Not yet as they should be: {listing(pending)}.")
    if tally.overruled and not tally.namespaces:
        return done("Overruled", f"Its namespaces are governed by {listing(sorted(tally.rivals))}.")
    if not tally.namespaces:
        return done("Reconciled", "It covers no namespace.")
    share = f"{tally.asleep} of its {tally.namespaces} namespaces"
    return done("Reconciled", f"{share} are asleep.", why=f"{share} are due to sleep." if tally.has_moved else None)
