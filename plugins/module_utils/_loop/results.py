"""The result that all modules return."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from .subjects import SubjectReport
from .task import Task

OUTCOMES = ("changed", "unchanged", "waiting", "skipped", "failed")
MOST_ENTRIES = 100
_MOST_ACTIONS = 20
_MOST_WARNINGS = 20
_MOST_NAMED_FAILURES = 10
_LONGEST_MESSAGE = 3000
_OUTCOMES_BY_URGENCY = ("failed", "waiting", "changed", "skipped", "unchanged")
_IN_THE_CENSUS = (
    *("kind", "namespace", "name", "outcome", "reason", "message", "state", "fates"),
    *("next_schedule_time", "last_successful_time", "success_due_time", "overdue", "failures"),
)
_COME_BACK_AFTER = {"waiting": timedelta(seconds=5), "deferred": timedelta(seconds=60)}


def build_result(task: Task[Any], reports: Sequence[SubjectReport]) -> dict[str, Any]:
    everything = task.options.report == "all"
    rated = [(_outcome(task, report), report) for report in reports]
    counts = Counter(outcome for outcome, report in rated)
    listed = rated if everything else [pair for pair in rated if pair[0] != "unchanged"]
    listed = sorted(listed, key=lambda pair: (_OUTCOMES_BY_URGENCY.index(pair[0]), _place(pair[1])))
    kept = sorted(listed if everything else listed[:MOST_ENTRIES], key=lambda pair: _place(pair[1]))
    changed = any(report.journal.actions for report in reports)
    result = {
        "changed": changed,
        "settled": not changed and not any(report.outcome.is_under_way for report in reports),
        "summary": {outcome: counts[outcome] for outcome in OUTCOMES},
        "requeue_after": _requeue_after(task, reports),
        "reconciled": [_entry(outcome, report, everything) for outcome, report in kept],
        "omitted": len(listed) - len(kept),
    }
    optional = {
        "diff": [diff for report in sorted(reports, key=_place) for diff in report.journal.diffs],
        "warnings": capped(sorted([*task.warnings, *task.cluster.server_warnings]), _MOST_WARNINGS, "warnings"),
        "msg": _failure_message(task, reports),
        "census": task.options.report == "census" and _census(rated),
    }
    return result | {key: value for key, value in optional.items() if value} | {"failed": bool(optional["msg"])}


def capped(lines: list[str], limit: int, what: str) -> list[str]:
    return lines if len(lines) <= limit else [*lines[:limit], f"And {len(lines) - limit} more {what}."]


def _place(report: SubjectReport) -> tuple[str, str, str]:
    return report.subject.kind.kind, report.subject.namespace, report.subject.name


def _outcome(task: Task[Any], report: SubjectReport) -> str:
    state, wrote = report.outcome.state, bool(report.journal.actions)
    # A real run would have stayed until the work was done, so that is what a rehearsal predicts.
    if state == "done" or (state == "waiting" and wrote and task.options.wait and not task.can_wait):
        return "changed" if wrote else "unchanged"
    return "waiting" if state == "deferred" else state


def _entry(outcome: str, report: SubjectReport, everything: bool) -> dict[str, Any]:
    actions = report.journal.listed()
    kept = actions if everything else actions[:_MOST_ACTIONS]
    entry = {
        **dict(zip(("kind", "namespace", "name"), _place(report), strict=True)),
        "outcome": outcome,
        "reason": report.outcome.reason,
        "message": report.outcome.message[:_LONGEST_MESSAGE],
        "actions": [action.as_result() for action in kept],
    }
    return entry | ({"omitted_actions": len(actions) - len(kept)} if kept != actions else {}) | report.outcome.extra


def _census(rated: Sequence[tuple[str, SubjectReport]]) -> list[dict[str, Any]]:
    entries = (_entry(outcome, report, False) for outcome, report in sorted(rated, key=lambda pair: _place(pair[1])))
    return [{key: entry[key] for key in _IN_THE_CENSUS if key in entry} for entry in entries]


def _requeue_after(task: Task[Any], reports: Sequence[SubjectReport]) -> int | None:
    moments = []
    for report in reports:
        if report.outcome.has_work_left:
            moments.append(task.now + _COME_BACK_AFTER["waiting"])
        elif report.outcome.requeue_at:
            moments.append(report.outcome.requeue_at)
        elif report.outcome.state in _COME_BACK_AFTER:
            moments.append(task.now + _COME_BACK_AFTER[report.outcome.state])
    now = task.now if task.options.now else task.clock()
    return max(1, math.ceil((min(moments) - now).total_seconds())) if moments else None


def _failure_message(task: Task[Any], reports: Sequence[SubjectReport]) -> str:
    ordered = sorted(reports, key=_place)
    if fatal := next((report for report in ordered if report.fatal), None):
        return fatal.outcome.message
    lines = []
    if task.options.fail_on_error:
        lines += _by_message([report for report in ordered if report.outcome.state == "failed"])
    stuck = [report for report in ordered if report.outcome.state == "waiting"]
    if stuck and task.options.wait and task.can_wait:
        lines.append(f"wait_timeout ({task.options.wait_timeout} s) ran out. Raise it, or run again to carry on.")
        lines += _by_message(stuck)
    return "\n".join(lines)


def _by_message(reports: Sequence[SubjectReport]) -> list[str]:
    """One line for each distinct message, so that a cause which hits many subjects is said once."""
    groups: dict[str, list[SubjectReport]] = {}
    for report in reports:
        groups.setdefault(report.outcome.message[:_LONGEST_MESSAGE], []).append(report)
    lines = []
    for message, group in groups.items():
        subject = group[0].subject
        who = subject.title + (f" ({subject.location})" if subject.location else "")
        who += f" and {len(group) - 1} more" if len(group) > 1 else ""
        lines.append(f"{who}: {message}" if subject.name else message)
    return capped(lines, _MOST_NAMED_FAILURES, "causes")
