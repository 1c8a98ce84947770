"""What the loop's own marks add to a subject's standing: its Ready condition, its claims, and work left undone."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from ..._base.times import format_time
from ..._kube.conditions import find_condition
from ..._kube.names import CLAIM_LABEL
from ..._kube.objects import Kind, Object, dig, labels_of, name_of, namespace_of, title_of
from ..._overview.standing import DueWork, Health, Sighting, StatusLine, StatusPart, SubjectStanding
from ..._overview.writes import written_by
from ..._workloads.claims import written_claim

WAITS = frozenset(
    {
        *("Applying", "BuildRunning", "Claimed", "ClusterBusy", "DisruptionBudget", "ForbidConcurrent", "Idled"),
        *("InProgress", "Measuring", "NotEstablished", "NotReady", "OutsideRestartWindow", "Pending", "PendingRestart"),
        *("PodsNotReady", "PolicyInvalid", "Replacing", "ReplayingLog", "RestartQueued", "Restarting", "Restoring"),
        *("Reverting", "RolloutPaused", "Soaking", "Stepping", "Waiting", "WaitingForFile", "WaitingForOperator"),
        "Waking",
    }
)
"""The reasons for which Ready is False without a failure. Any other counts as one."""
_RUN_A_PASS = "See that passes run, and that they cover its namespace and its module."


def with_ready_condition(standing: SubjectStanding, seen: Sighting) -> SubjectStanding:
    """An object's condition has the last pass's own words, and knows of failures that leave no other trace."""
    if seen.is_record or standing.is_left_alone:
        return standing
    ready = find_condition(seen.status, "Ready") or {}
    if ready.get("status") == "False":
        standing = _not_ready(standing, str(ready.get("reason")), str(ready.get("message")))
    is_taken_up = seen.status.get("observedGeneration") == dig(seen.holder, "metadata", "generation")
    if is_taken_up or not seen.managed.is_ours or standing.reason == "Paused":
        return standing
    standing = replace(standing, due=[DueWork(written_by(seen.holder, "spec") or seen.now, "take up its spec")])
    if standing.health in (Health.WELL, Health.WAITING):
        message = "No pass has seen its last edit." if ready else "No pass has seen it."
        return replace(standing, health=Health.WAITING, reason="Pending", message=message, remedy="")
    return standing


def _not_ready(standing: SubjectStanding, reason: str, message: str) -> SubjectStanding:
    is_known = reason == standing.reason
    remedy = standing.remedy if is_known and standing.remedy not in message else ""
    if reason in WAITS:
        says_more = standing.health == Health.FAILED or bool(remedy)
        waiting = replace(standing, health=Health.WAITING, reason=reason, message=message, remedy="")
        return standing if says_more else waiting
    # A failure that the stored state knows nothing of ends each pass early, so the times in it stand still.
    due = standing.due if is_known else ()
    return replace(standing, health=Health.FAILED, reason=reason, message=message, remedy=remedy, due=due)


def with_expired_claims(lines: Sequence[StatusLine], workloads: Sequence[Object], now: datetime) -> list[StatusLine]:
    """A pass renews a claim or drops it. One whose holder is not to be seen gets a line of its own."""
    expired: dict[str, tuple[datetime, Object]] = {}
    for workload in workloads:
        if (claim := written_claim(workload)) and claim.expires < now:
            expired.setdefault(claim.holder, (claim.expires, workload))

    def claiming(line: StatusLine) -> StatusLine:
        standing = line.standing
        if line.identity not in expired or standing.is_left_alone or standing.health == Health.FAILED:
            return line
        at, workload = expired[line.identity]
        due = [*standing.due, DueWork(at, f"carry on with {title_of(workload)}")]
        return replace(line, standing=replace(standing, due=due))

    known = {line.identity for line in lines}
    strays = [(holder, *found) for holder, found in expired.items() if holder not in known]
    return [*map(claiming, lines), *(_stray(*each) for each in strays if CLAIM_LABEL in labels_of(each[2]))]


def _stray(holder: str, expired_at: datetime, workload: Object) -> StatusLine:
    message = f"{holder} has left a claim on it, so a change may be half done."
    return StatusLine(
        part=StatusPart.LOOP,
        holder=workload,
        kind=Kind.of(workload).qualified,
        namespace=namespace_of(workload),
        name=name_of(workload),
        standing=SubjectStanding(Health.WAITING, "Claimed", message, due=[DueWork(expired_at, "settle its claim")]),
    )


def overdue_work(standing: SubjectStanding, now: datetime, late_after: timedelta) -> DueWork | None:
    first = min(standing.due, default=None)
    return first if first and now - first.at > late_after else None


def with_lateness(standing: SubjectStanding, now: datetime, late_after: timedelta) -> SubjectStanding:
    if late := overdue_work(standing, now, late_after):
        message = f"A pass was to {late.action} at {format_time(late.at)}. {standing.message}".strip()
        if standing.health == Health.FAILED:
            return replace(standing, message=message)
        return replace(standing, health=Health.OVERDUE, reason="PassOverdue", message=message, remedy=_RUN_A_PASS)
    is_due = any(each.at <= now for each in standing.due)
    return replace(standing, health=Health.WAITING) if is_due and standing.health == Health.WELL else standing
