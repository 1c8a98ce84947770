"""What the state must remember of how runs have ended: each item's last success, and its last failure."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta

from ..._base.times import format_duration
from ..._kube.objects import Kind
from ..children.manifest import item_key
from ..state import STUCK, ItemRecord, RunFailure
from ..values import Child, CronParent
from . import deadlines, triggers

_LONGEST_ERROR = 200
_CLOCK_SKEW = timedelta(minutes=5)
_LOOK_AGAIN_AFTER = timedelta(seconds=30)


def needs_items(parent: CronParent) -> bool:
    """Whether it matters in this pass which items there still are. A quiet pass does not list them."""
    has_failed = any(child.phase in ("failed", "failing") for child in parent.children)
    return bool(parent.spec.expect_success_within or parent.state.failures or has_failed)


def remember(parent: CronParent, now: datetime, items: list[str] | None = None) -> CronParent:
    """Note in the state what must outlast the children. ``items`` are those that there are now, if that is known."""
    spec, present = parent.spec, None if items is None else set(map(item_key, items))
    successes = (child.finished_at or child.began_at for child in parent.children if child.phase == "succeeded")
    kinds = {each.kind for each in spec.templates} | {Kind.of(each.obj) for each in parent.children + parent.scratch}
    return parent.with_state(
        last_successful_time=max(filter(None, (parent.state.last_successful_time, *successes)), default=None),
        child_kinds=sorted(kinds),
        last_successes=_item_records(parent, now, present) if spec.has_items or spec.follows_runs else [],
        failures=_failures(parent, now, present) if _may_have_failures(parent, now) else [],
        scratch_count=len(parent.scratch),
    )


def _item_records(parent: CronParent, now: datetime, present: Collection[str] | None) -> list[ItemRecord]:
    stored, siblings = {each.item: each for each in parent.state.last_successes}, parent.by_item()
    within = parent.spec.expect_success_within
    # Where nothing matches, the schedule as a whole is the item: a selector that finds nothing backs nothing up.
    expected = (present or {""}) if within and present is not None else ()
    records = []
    for item in sorted({*siblings, *expected, *(each for each in stored if present is None or each in present)}):
        before, own = stored.get(item, ItemRecord(item)), siblings[item] if item else parent.children
        times = [_success_time(child, now) for child in own if child.phase == "succeeded"]
        if not item and (last := parent.state.last_successful_time) and last <= now:
            times.append(last)
        record = ItemRecord(item, max(filter(None, (before.last_successful_time, *times)), default=None))
        if within and item in expected:
            began = [child.began_at for child in own] + ([] if item else [parent.began_at(now)])
            since = record.last_successful_time or before.expected_since or min(filter(None, (now, *began)))
            unproved_since = None if record.last_successful_time else since
            record = replace(record, expected_since=unproved_since, overdue=now - since > within)
        if record != ItemRecord(item):
            records.append(record)
    return records


def _success_time(child: Child, now: datetime) -> datetime | None:
    """A time in the future is not believed, or one child would meet the expectation until then."""
    return next((time for time in (child.finished_at, child.began_at) if time and time <= now + _CLOCK_SKEW), None)


def _may_have_failures(parent: CronParent, now: datetime) -> bool:
    return bool(parent.state.failures or parent.spec.active_deadline) or any(
        child.phase in ("failed", "failing") or deadlines.is_stuck(parent, child, now) for child in parent.children
    )


def _failures(parent: CronParent, now: datetime, present: Collection[str] | None) -> list[RunFailure]:
    stored = {each.item: each for each in parent.state.failures if each.reason != STUCK}
    siblings, ended = parent.by_item(), set(deadlines.to_end(parent, now))
    found = []
    for item in sorted(siblings.keys() | stored.keys()):
        if present is None or item in present:
            runs = sorted((child for child in siblings[item] if child.time), key=lambda child: _place(child, now))
            if failure := _last_failure(parent, stored.get(item), runs, ended, now):
                found.append(failure)
        stuck = (each for each in siblings[item] if each not in ended and deadlines.is_stuck(parent, each, now))
        if child := min(stuck, key=lambda each: _place(each, now), default=None):
            found.append(_stuck(parent, child, now))
    return found


def _place(child: Child, now: datetime) -> tuple[datetime, bool, int]:
    return child.time or now, bool(child.token), child.retry


def _place_of_failure(failure: RunFailure) -> tuple[datetime, bool, int]:
    return failure.schedule_time, bool(failure.run_now), failure.retry


def _last_failure(
    parent: CronParent, stored: RunFailure | None, runs: list[Child], ended: set[Child], now: datetime
) -> RunFailure | None:
    """Bring an item's last failure up to date with its runs, which come oldest first."""
    over = [child for child in runs if child.phase in ("succeeded", "failed", "failing") or child in ended]
    failure = stored
    if over and over[-1].phase != "succeeded":
        newest = _failure(parent, over[-1], over[-1] in ended, now)
        if stored is None or _place_of_failure(stored) < _place_of_failure(newest):
            failure = newest
        elif stored.child == newest.child and stored.reason != newest.reason and over[-1] in ended:
            failure = replace(stored, reason=newest.reason, message=newest.message)
    if failure is None:
        return None
    place = _place_of_failure(failure)
    later = [child for child in runs if _place(child, now) > place]
    # Any try at the slot will do: the first may recover after the second has failed.
    has_succeeded = any(child.phase == "succeeded" and _place(child, now)[:2] >= place[:2] for child in runs)
    # A later run that has gone unseen, as a Job with a short time to live does, leaves nothing to warn of.
    if failure.resolved or has_succeeded or (failure.superseded and not later):
        is_needed = any(child.phase != "succeeded" for child in over)
        return replace(failure, superseded=True, resolved=True) if is_needed else None
    return replace(failure, superseded=bool(later))


def _failure(parent: CronParent, child: Child, is_ended: bool, now: datetime) -> RunFailure:
    if is_ended and parent.spec.active_deadline:
        reason, what = (
            "ActiveDeadlineExceeded",
            f"had not finished after {format_duration(parent.spec.active_deadline)}",
        )
    elif child.proof == "failed":
        reason, what = "ProofFailed", "is not proved"
    else:
        reason, what = "ChildFailed", "has failed" if child.phase == "failed" else "is failing"
    told = child.finished_at
    failed_at = told if told and deadlines.started_at(child, now) <= told <= now else now
    return _entry(child, reason, what, failed_at)


def _stuck(parent: CronParent, child: Child, now: datetime) -> RunFailure:
    what = "holds up later slots" if parent.spec.concurrency_policy == "Forbid" else "has run for more than a day"
    return _entry(child, STUCK, f"is still active, and {what}", child.time or now)


def _entry(child: Child, reason: str, what: str, failed_at: datetime) -> RunFailure:
    error = " ".join(child.error[:_LONGEST_ERROR].split()).rstrip(".")
    return RunFailure(
        item=child.item,
        child=child.name,
        reason=reason,
        message=f"{child.title} {what}{f': {error}' if error else ''}.",
        schedule_time=child.time or failed_at,
        failed_at=failed_at,
        run_now=child.token,
        retry=child.retry,
    )


def success_due(parent: CronParent, now: datetime) -> datetime | None:
    """Return when the first item is overdue, unless a run succeeds before then."""
    if not (within := parent.spec.expect_success_within):
        return None
    starts = ((each, each.last_successful_time or each.expected_since) for each in parent.state.last_successes)
    # An item that has gone keeps its record while it has children, and is never overdue.
    return min(
        (start + within for each, start in starts if start and (each.overdue or start + within >= now)), default=None
    )


def next_look(parent: CronParent, now: datetime) -> datetime | None:
    """Return when a pass is next useful to the runs: for a step, a retry, a deadline or an expectation."""
    spec = parent.spec
    if not spec.follows_runs:
        return None
    soon = now + _LOOK_AGAIN_AFTER
    times = [deadlines.deadline_of(spec, child, now) for child in parent.children]
    times += triggers.retry_times(parent).values()
    is_overdue = any(record.overdue for record in parent.state.last_successes)
    if (spec.then or spec.retries or is_overdue) and any(child.phase == "active" for child in parent.children):
        times.append(soon)
    if within := spec.expect_success_within:
        starts = (record.last_successful_time or record.expected_since for record in parent.state.last_successes)
        ends = (start + within + timedelta(seconds=1) for start in starts if start)
        times += [end for end in ends if end > now]
    return min((time if time > now else soon for time in times if time), default=None)
