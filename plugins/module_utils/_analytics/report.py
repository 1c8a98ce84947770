"""What is told: the targets in an Analytics' status, the outcome of a round, and the module's return values."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any

from .._base.errors import Problem, listing
from .._base.times import format_time
from .._kube.objects import Object, title_of, uid_of
from .._loop.outcomes import Outcome, done, failed
from .._loop.results import MOST_ENTRIES
from .._loop.subjects import SubjectReport
from .advice import OVER, RIGHT, SIDES, UNDER, Address, Advice, ByTarget, reference
from .usage import RESOURCES

_MOST_MISSIONS = 100
_LONGEST_MESSAGE = 400
_BY_URGENCY = ("failed", "skipped", "advised")
_RETRY_AFTER = timedelta(seconds=60)
# AWX drops a result of more than 700,000 characters.
_ROOM = 600_000
_ROOM_FOR_AN_ENTRY = 400
_MOST_LINES_OF_AN_ENTRY = 20
_VERDICTS = (UNDER, OVER, RIGHT)


def missions(advice: Sequence[Advice], recommendations: ByTarget, start: datetime) -> Object:
    """Return the status fields about targets, each of which Crane calls a mission. The most urgent are listed."""
    by_urgency = sorted(advice, key=lambda each: (_BY_URGENCY.index(each.outcome), Address.of(each.workload)))
    kept, counts = by_urgency[:_MOST_MISSIONS], Counter(each.outcome for each in advice)
    return {
        "recommendations": [_mission(each, recommendations.get(Address.of(each.workload)), start) for each in kept],
        "targets": {outcome: counts[outcome] for outcome in ("advised", "skipped", "failed")},
    }


def _mission(advice: Advice, recommendation: Object | None, start: datetime) -> Object:
    message = {
        "advised": "Success",
        "skipped": f"Skipped ({advice.reason}): {advice.message}",
        "failed": f"Failed to offer recommendation: {advice.message}",
    }[advice.outcome]
    mission = {
        "targetRef": Address.of(advice.workload).as_reference(),
        "lastStartTime": format_time(start),
        "message": message[:_LONGEST_MESSAGE],
    }
    if recommendation is None:
        return mission
    return mission | Address.of(recommendation).as_reference() | {"uid": uid_of(recommendation)}


def round_finished(advice: list[Advice], next_at: datetime | None) -> Outcome:
    share = f"{sum(each.outcome == 'advised' for each in advice)} of {len(advice)} workloads"
    why = f"There is advice for {share}."
    return done("RoundFinished", f"Advised {share}.", why=why, requeue_at=next_at, payload=advice)


def round_failed(advice: list[Advice], problem: Problem, now: datetime) -> Outcome:
    left = [title_of(each.workload) for each in advice if each.outcome == "failed"]
    message = f"No new advice for {listing(left, most=1)}: {problem.message}"
    return failed(problem.reason, message, requeue_at=now + _RETRY_AFTER, payload=advice)


def weak_evidence(namespace: str, advice: Sequence[Advice], accepted_warnings: Sequence[str]) -> Iterator[str]:
    """Warn where a round is green although Prometheus had little or nothing to say."""
    if accepted_warnings:
        yield f"The advice for {namespace} rests on part of its history: {accepted_warnings[0][:200]}."
    reasons = Counter(each.reason for each in advice)
    if reasons["NoMetrics"] and not (reasons[""] or reasons["TooLittleHistory"]):
        yield f"Prometheus has no metrics for the workloads of {namespace}. Check scraping and prometheus.matchers."
    if reasons["StaleMetrics"]:
        yield f"Prometheus has stopped hearing from pods in {namespace}, so their workloads get no advice."


def build_returns(reports: Sequence[SubjectReport], *, everything: bool) -> dict[str, Any]:
    """Gather the advice of all subjects. Unless ``everything`` is wanted, keep the most urgent that fits."""
    found: list[Advice] = [advice for report in reports for advice in report.outcome.payload or ()]
    # Two Analytics may select one workload, which must be neither counted nor patched twice.
    advised = list({(Address.of(each.workload), *each.value): each for each in reversed(found) if each.value}.values())
    advised.sort(key=_urgency)
    skipped = [_skipped(each) for each in found if not each.value]
    kept, listed = advised, skipped
    if not everything:
        listed = sorted(skipped, key=lambda each: not each["failed"])[:MOST_ENTRIES]
        kept = _fitting(advised, _ROOM - _room_taken(reports) - len(json.dumps(listed)))
    in_order = sorted(kept, key=lambda each: attrgetter("namespace", "name", "kind")(Address.of(each.workload)))
    return {
        "recommendations": [_entry(each) for each in in_order],
        "patches": [each.patch for each in in_order if each.patch],
        "skipped_workloads": listed,
        "totals": _totals(advised) | {"skipped": len(skipped), "omitted": len(advised) - len(kept)},
    }


def _entry(advice: Advice) -> Object:
    return {"target_ref": reference(advice.workload), **advice.details}


def _skipped(advice: Advice) -> Object:
    outcome = {"reason": advice.reason, "message": advice.message[:500], "failed": advice.outcome == "failed"}
    return {"target_ref": reference(advice.workload), **outcome}


def _urgency(advice: Advice) -> tuple[int, float, Address]:
    cpu = advice.details["requested"]["cpu"]
    change = abs(cpu["recommended"] - cpu["current"])
    return _VERDICTS.index(advice.details["verdict"]), -change, Address.of(advice.workload)


def _room_taken(reports: Sequence[SubjectReport]) -> int:
    """Estimate the size of ``reconciled``, from above."""
    sizes = [
        _ROOM_FOR_AN_ENTRY
        + len(report.subject.name + report.outcome.message)
        + len(json.dumps([each.as_result() for each in report.journal.actions[:_MOST_LINES_OF_AN_ENTRY]]))
        for report in reports
    ]
    return sum(sorted(sizes)[-MOST_ENTRIES:])


def _fitting(advised: list[Advice], room: int) -> list[Advice]:
    for count, advice in enumerate(advised):
        room -= len(json.dumps([_entry(advice), advice.patch]))
        if room < 0:
            return advised[:count]
    return advised


def _totals(advised: list[Advice]) -> Object:
    verdicts = Counter(each.details["verdict"] for each in advised)
    totals: Object = {"advised": len(advised), **{verdict: verdicts[verdict] for verdict in _VERDICTS}}
    for resource in RESOURCES:
        requested = [each.details["requested"][resource] for each in advised]
        totals[resource] = {side: round(sum(each[side] for each in requested), 3) for side in SIDES}
    return totals
