"""What is reported: a subject's targets in the result, and a Trial's status in StormForge's layout, also for ours."""

import base64
import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from .._base.errors import Problem, Scope
from .._formats.packing import compact_json
from .._kube.client import PATCH_MEDIA_TYPES
from .._kube.conditions import find_condition, is_true, set_condition
from .._kube.errors import ApiError
from .._kube.objects import SECRET, Kind, Object
from .._kube.selectors import Requirement, Selector
from .._loop.attempt import Attempt
from .._loop.outcomes import Outcome
from .._workloads.lookups import Managers
from .._workloads.managers import deployers
from .._workloads.next_deploy import foretell_deploy
from .decide.outcomes import counts, tally, without_proof
from .plan import DEFAULT_CONDITION, Change, PatchPlan, ReadinessCheck
from .soak_state import Reading
from .state import RolloutStage, RolloutState, TargetState
from .targets import UNPROVED, PatchTarget, Ref, TargetPhase
from .upstream import FAILED, PATCHED, READY

_MOST_TARGETS = 20
_URGENCY = {phase: rank for rank, phase in enumerate(TargetPhase)}
_ATTEMPTS = 3
_MOST_LISTED = 100
_OUR_PHASES = (
    "",
    "Created",
    "Setting up",
    "Patching",
    "Patched",
    "Waiting",
    "Stabilized",
    "Failed",
    "Reverting",
    "Reverted",
)
_UNSENT = (
    TargetPhase.PENDING,
    TargetPhase.DEFERRED,
    TargetPhase.REFUSED,
    TargetPhase.ROLLING_BACK,
    TargetPhase.ROLLED_BACK,
)


@dataclasses.dataclass(frozen=True)
class TargetFindings:
    """What an attempt knows of its targets when it ends. A remark says what an unfinished one waits for."""

    state: RolloutState
    targets: Mapping[Ref, PatchTarget]
    remarks: Mapping[Ref, str]
    job_patches: Sequence[Change] = ()
    baselines: Mapping[Ref, Mapping[str, Reading]] = dataclasses.field(default_factory=dict)
    """For the targets whose wave has not come."""


def with_targets(outcome: Outcome, attempt: Attempt[Any], findings: TargetFindings, managers: Managers) -> Outcome:
    """Return the outcome with the most urgent targets listed, or with all under ``report: all``."""
    everything, entries = attempt.task.options.report == "all", findings.state.entries
    if not everything and outcome.state == "done" and not attempt.kube.journal.actions:
        # The entry is left out of the result, and a census needs no more than this.
        return dataclasses.replace(outcome, extra={"fates": counts(findings.state)})
    outcome = _worded(outcome, findings.state) if attempt.kube.journal.actions else outcome
    kept = set(entries)
    if not everything:
        by_urgency = sorted(entries, key=lambda ref: _urgency(entries[ref]))
        kept = set(by_urgency[:_MOST_TARGETS])
    lives = {ref: live for ref in kept if (target := findings.targets.get(ref)) and (live := target.live)}
    managed_by = _managers_of(attempt, lives, managers)
    targets = [_target(ref, findings, managed_by.get(ref, [])) for ref in entries if ref in kept]
    extra = {
        "targets": targets,
        "omitted_targets": len(entries) - len(targets),
        "fates": counts(findings.state),
        "unproved": len(findings.state.unproved),
        "managed_by": sorted({manager for found in managed_by.values() for manager in found}),
    }
    extra |= foretell_deploy(attempt, _holding_the_patch(findings), "Put the same value there, revert the change first")
    if findings.job_patches:
        extra["job_patches"] = [{"name": change.name, "patch": change.body} for change in findings.job_patches]
    return dataclasses.replace(outcome, extra=extra)


def _worded(outcome: Outcome, state: RolloutState) -> Outcome:
    """The tally of fates takes the writes as made. A message about a wait has none, and does not name them."""
    if tally(state) not in outcome.message or not state.entries:
        return dataclasses.replace(outcome, omits_writes=outcome.state == "waiting")
    return dataclasses.replace(outcome, why=" ".join(outcome.message.replace(tally(state), "").split()))


def _holding_the_patch(findings: TargetFindings) -> list[Object]:
    """Of what we have taken back, a sleep or another change may still hold fields. That is for them to say."""
    state = findings.state
    if state.stage in (RolloutStage.REVERTING, RolloutStage.REVERTED):
        return []
    refs = state.having(TargetPhase.WAITING, TargetPhase.PATCHED, TargetPhase.UNCHANGED, TargetPhase.FAILED)
    return [target.live for ref in refs if (target := findings.targets.get(ref)) and target.live]


def _urgency(entry: TargetState) -> tuple[bool, int]:
    return not entry.has_failed, _URGENCY[TargetPhase.SKIPPED if entry.is_unproved else entry.phase]


def _managers_of(attempt: Attempt[Any], lives: Mapping[Ref, Object], managers: Managers) -> dict[Ref, list[str]]:
    # One object of each namespace goes ahead, so that the namespaces' autoscalers are listed concurrently.
    ahead = {ref.namespace: live for ref, live in lives.items() if not ref.is_config}
    attempt.task.workers.try_each(managers.of, ahead.values(), tolerate=Scope.TASK)
    with contextlib.suppress(ApiError):  # a report is no reason to lose what was done
        return {ref: managers.of(live) for ref, live in lives.items()}
    return {ref: deployers(live) for ref, live in lives.items()}


def _target(ref: Ref, findings: TargetFindings, managed_by: list[str]) -> Object:
    entry = findings.state.entries[ref]
    is_open = entry.phase in (TargetPhase.WAITING, TargetPhase.PENDING, TargetPhase.ROLLING_BACK)
    message = findings.remarks.get(ref, entry.message) if is_open else entry.message
    readings = findings.state.soak.readings.get(ref) or findings.baselines.get(ref) or {}
    metrics = [each._asdict() for each in dict.fromkeys(readings.values())]
    optional = {"wave": entry.wave, "reason": entry.reason, "message": message, "metrics": metrics}
    address = {"api_version": ref.api_version, "kind": ref.kind_name, "namespace": ref.namespace, "name": ref.name}
    fate = {"fate": entry.phase.value, **({"proved": False} if entry.is_unproved else {})}
    return address | fate | {"managed_by": managed_by} | {k: v for k, v in optional.items() if v}


def show_rollout(
    attempt: Attempt[Any], plan: PatchPlan, state: RolloutState, outcome: Outcome, *, is_repair: bool
) -> None:
    """Set a Trial's conditions, phase, operations and checks from its rollout."""
    status = attempt.status
    unsent = [each for each in state.entries.values() if each.phase in _UNSENT or (each.has_failed and not each.since)]
    is_over = state.stage == RolloutStage.APPLIED
    is_patched = is_over or not unsent
    has_failed = outcome.state == "failed" and outcome.reason != "RollbackFailed"
    _set(attempt, PATCHED, is_patched, None if is_patched else outcome)
    if is_over and state.unproved:
        _set(attempt, READY, True, Outcome("done", UNPROVED, without_proof(state)))
    elif is_over and is_repair and not state.last_wave and is_true(status, READY):
        pass  # nothing was judged, so what was said of the proof still holds
    elif is_patched or find_condition(status, READY):
        _set(attempt, READY, is_over, None if is_over else outcome)
    _show_failure(attempt, outcome if has_failed else None, plan.attempt_id)
    status["assignments"] = ", ".join(f"{name}={value}" for name, value in plan.values.items())[:2000]
    _set_phase(status, "Failed" if has_failed else "Stabilized" if is_over else "Waiting" if is_patched else "Patching")
    if "revision" not in status.get("takenOver", ()):
        attempt.set_status({"patchOperations": _operations(plan, state) or None})
    attempt.set_status({"readinessChecks": _checks(plan, state) or None})


def show_revert(attempt: Attempt[Any], outcome: Outcome) -> None:
    said = Outcome("done", "Reverted", "") if outcome.state == "done" else outcome
    for condition in (PATCHED, READY):
        _set(attempt, condition, False, said)
    _show_failure(attempt, outcome if outcome.state == "failed" else None, "")
    _set_phase(attempt.status, {"done": "Reverted", "failed": "Failed"}.get(outcome.state, "Reverting"))


def show_problem(attempt: Attempt[Any], problem: Problem) -> None:
    """Show a failure. Bad input fails the Trial until it is corrected; what may pass by itself is only noted."""
    outcome = Outcome("failed", problem.reason, problem.message)
    if problem.is_terminal:
        _show_failure(attempt, outcome, "")
        _set_phase(attempt.status, "Failed")
    elif not is_true(attempt.status, PATCHED):
        _set(attempt, PATCHED, False, outcome)


def _set(attempt: Attempt[Any], condition_type: str, holds: bool, why: Outcome | None) -> None:
    said = {"reason": why.reason, "message": why.message} if why else {}
    set_condition(attempt.status, {"type": condition_type, "status": str(holds), **said}, attempt.now)
    if condition := find_condition(attempt.status, condition_type):
        condition["lastProbeTime"] = condition["lastTransitionTime"]  # a time that moved would be a write on each pass


def _show_failure(attempt: Attempt[Any], outcome: Outcome | None, attempt_id: str) -> None:
    status = attempt.status
    if outcome:
        _set(attempt, FAILED, True, outcome)
        status["failedAttempt"], status["values"] = attempt_id, outcome.message[:2000]
    elif status.pop("failedAttempt", None) is not None:
        status["conditions"] = [each for each in status["conditions"] if each["type"] != FAILED]
        status["values"] = ""


def _set_phase(status: Object, phase: str) -> None:
    if phase == "Failed" or status.get("phase", "") in _OUR_PHASES:  # the later phases are other controllers'
        status["phase"] = phase


def _target_ref(kind: Kind | None, namespace: str, name: str | None) -> Object:
    fields = {"apiVersion": kind and kind.api_version, "kind": kind and kind.kind, "namespace": namespace, "name": name}
    return {key: value for key, value in fields.items() if value}


def _ref(change: Change) -> Ref:
    namespace = change.namespaces[0] if len(change.namespaces) == 1 else ""
    return Ref(change.kind.api_version, change.kind.kind, namespace, change.name)


def _is_open(change: Change, state: RolloutState, phases: tuple[TargetPhase, ...]) -> bool:
    if state.stage == RolloutStage.APPLIED:
        return False
    entry = state.entries.get(_ref(change))
    return entry.phase in phases if entry else state.stage == RolloutStage.APPLYING


def _operations(plan: PatchPlan, state: RolloutState) -> list[Object]:
    def operation(change: Change, is_open: bool) -> Object:
        data = compact_json(type(change.body)() if change.kind == SECRET else change.body)
        return {
            "targetRef": _target_ref(change.kind, _ref(change).namespace, change.name),
            "patchType": PATCH_MEDIA_TYPES[change.type],
            "data": base64.b64encode(data.encode()).decode(),
            **({"attemptsRemaining": _ATTEMPTS} if is_open else {}),
        }

    sent = sorted((each for each in plan.changes if each.body is not None), key=lambda each: not _ref(each).is_config)
    listed = [
        operation(each, _is_open(each, state, (TargetPhase.PENDING, TargetPhase.DEFERRED)))
        for each in sent[:_MOST_LISTED]
    ]
    return listed + [operation(change, is_open=False) for change in plan.job_patches]


def _checks(plan: PatchPlan, state: RolloutState) -> list[Object]:
    def listed(target: Object, selector: Selector | None, check: ReadinessCheck, is_open: bool) -> Object:
        # StormForge lets a second pass before its default check, where we wait for the generation to be observed.
        is_default = check.condition_types == (DEFAULT_CONDITION,) and check.attempts == ReadinessCheck.attempts
        fields = {
            "selector": selector and {"matchExpressions": [_expression(each) for each in selector.requirements]},
            "conditionTypes": list(check.condition_types),
            "initialDelaySeconds": check.delay or int(is_default),
            "periodSeconds": check.period,
            "attemptsRemaining": is_open and check.attempts,
        }
        return {"targetRef": target} | {key: value for key, value in fields.items() if value}

    def of_target(change: Change, check: ReadinessCheck) -> Object:
        is_open = _is_open(change, state, (TargetPhase.PENDING, TargetPhase.DEFERRED, TargetPhase.WAITING))
        return listed(_target_ref(change.kind, _ref(change).namespace, change.name), change.selector, check, is_open)

    of_targets = [of_target(change, change.check) for change in plan.changes[:_MOST_LISTED] if change.check]
    return of_targets + [
        listed(_target_ref(each.kind, each.namespace, each.name), each.selector, each.check, at in state.open_gates)
        for at, each in enumerate(plan.gates)
    ]


def _expression(requirement: Requirement) -> Object:
    values = {"values": list(requirement.values)} if requirement.values else {}
    return {"key": requirement.key, "operator": requirement.operator, **values}
