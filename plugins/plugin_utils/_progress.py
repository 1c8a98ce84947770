"""Decides, after each pass of the role ``reconcile``, whether another follows and when, and words the summary."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from ..module_utils._base.errors import Invalid, shown
from ..module_utils._base.times import format_duration, parse_duration
from ..module_utils._kube.objects import title
from ..module_utils._loop.results import OUTCOMES
from ._roles.settings import as_list

_MOST_LINES = 30
_LONGEST_LINE = 300
_NOT_DONE = ("waiting", "skipped", "failed")
_WORDS = {"subjects": "subjects", "changed": "changes", "waiting": "waiting", "skipped": "skipped", "failed": "failed"}


def begin(
    until: object, timeout: object, interval: object, *, at: float, scope: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    mode = until if until in ("once", "settled") else "duration"
    try:
        seconds = parse_duration(until if mode == "duration" else timeout).total_seconds()
    except Invalid as error:
        if mode != "duration":
            raise Invalid(f"reconcile_timeout: {error.message}") from error
        raise Invalid(f"reconcile_until: {shown(until)} is not once, settled or a duration such as 10m.") from error
    try:
        longest_sleep = max(1, int(parse_duration(interval).total_seconds()))
    except Invalid as error:
        raise Invalid(f"reconcile_interval: {error.message}") from error
    plan = {"mode": mode, "deadline": at + seconds, "interval": longest_sleep}
    narrowed_by = " and ".join(f"reconcile_{name}={','.join(as_list(value))}" for name, value in (scope or {}).items())
    so_far = {"passes": 0, "failed_passes": 0, "finished": False, "counts": {}, "changes": [], "more_changes": 0}
    return plan | so_far | {"narrowed_by": narrowed_by, "notes": []}


def note_missing(before: Mapping[str, Any], namespaces: object, missing: Sequence[str]) -> dict[str, Any]:
    notes = [f"reconcile_namespaces: Namespace {name} does not exist. Check the name." for name in missing]
    return {**before, "notes": [*before["notes"], *notes], "has_no_namespace": set(as_list(namespaces)) <= set(missing)}


def advance(before: Mapping[str, Any], results: Mapping[str, Any], *, at: float) -> dict[str, Any]:
    """Fold one pass, a mapping from module to its result, into the progress so far."""
    ran = {module: result for module, result in results.items() if not result.get("skipped")}
    changes = [*before["changes"], *_lines(ran, ("changed",))]
    advised = [result["requeue_after"] for result in ran.values() if result.get("requeue_after")]
    progress = {
        **before,
        "passes": before["passes"] + 1,
        "settled": all(result.get("settled", False) for result in ran.values()),
        "requeue_after": min(advised, default=None),
        "counts": {module: _counts(before["counts"].get(module), result) for module, result in ran.items()},
        "changes": changes[:_MOST_LINES],
        "more_changes": before["more_changes"] + len(changes[_MOST_LINES:]) + _unlisted(ran, ("changed",)),
        "failures": list(dict.fromkeys(filter(None, (_failure(*each) for each in ran.items())))),
    }
    progress["failed_passes"] += bool(progress["failures"])
    progress["unfinished"] = sum(counts[outcome] for counts in progress["counts"].values() for outcome in _NOT_DONE)
    # A module that could not run has settled nothing, and is no reason to stay either.
    is_quiet = all(result.get("settled", True) for result in ran.values())
    left = math.floor(before["deadline"] - at)
    if before["mode"] == "settled" and not is_quiet and left <= 0:
        progress["failures"].append("The cluster did not settle in time. Raise reconcile_timeout, or run again.")
    progress["finished"] = before["mode"] == "once" or left <= 0 or (before["mode"] == "settled" and is_quiet)
    progress["sleep"] = max(0, min(_sleep(progress), left))
    if progress["finished"]:
        progress["notes"] = [*before["notes"], *_closing_notes(progress)]
    progress["summary"] = _summary(progress, ran)
    return progress


def _failure(module: str, result: Mapping[str, Any]) -> str:
    return str(result.get("msg") or ("" if "summary" in result else f"{module} gave no result."))


def _closing_notes(progress: Mapping[str, Any]) -> list[str]:
    """Say what a run that ends without a failure has not shown."""
    if progress["failures"]:
        return []
    notes, counts = [], progress["counts"].values()
    if progress["narrowed_by"] and not any(each["subjects"] or each["changed"] for each in counts):
        notes.append(f"Nothing to reconcile was found for {progress['narrowed_by']}.")
    if progress["mode"] == "settled" and (left := sum(each["waiting"] + each["failed"] for each in counts)):
        notes.append(f"Nothing more can be done now, but not all is as declared. Subjects waiting or failed: {left}.")
    if progress["failed_passes"]:
        notes.append(f"Earlier passes that had a failure: {progress['failed_passes']}. The last had none.")
    return notes


def _sleep(progress: Mapping[str, Any]) -> int:
    seconds: int = min(progress["requeue_after"] or progress["interval"], progress["interval"])
    if progress["mode"] != "settled":
        return seconds
    # Somebody is waiting for this run to end, so it looks again sooner at first.
    is_waiting = any(counts["waiting"] for counts in progress["counts"].values())
    return min(seconds, int(progress["passes"])) if is_waiting else 0


def _counts(before: Mapping[str, int] | None, result: Mapping[str, Any]) -> dict[str, int]:
    """Changes add up over the passes; the rest is how the last one ended."""
    counts: dict[str, int] = dict(result.get("summary") or dict.fromkeys(OUTCOMES, 0) | {"failed": 1})
    changed = counts["changed"] + (before["changed"] if before else 0)
    return counts | {"subjects": sum(counts.values()) if "summary" in result else 0, "changed": changed}


def entry_line(entry: Mapping[str, Any]) -> str:
    return f"{title(entry['kind'], entry['namespace'], entry['name'])}: {entry['message']}"[:_LONGEST_LINE]


def _lines(results: Mapping[str, Any], outcomes: tuple[str, ...]) -> list[str]:
    return [
        entry_line(entry)
        for result in results.values()
        for entry in result.get("reconciled", ())
        if entry["outcome"] in outcomes
    ]


def _unlisted(results: Mapping[str, Any], outcomes: tuple[str, ...]) -> int:
    """Count the subjects that the cap on a module's result has left out."""
    counted = sum(result.get("summary", {}).get(outcome, 0) for result in results.values() for outcome in outcomes)
    return counted - len(_lines(results, outcomes)) if any(each.get("omitted") for each in results.values()) else 0


def _summary(progress: Mapping[str, Any], ran: Mapping[str, Any]) -> list[str]:
    lines = [f"{progress['passes']} pass{'es' if progress['passes'] > 1 else ''}"]
    if progress["requeue_after"]:
        lines[0] += f"; the next is useful in {format_duration(timedelta(seconds=progress['requeue_after']))}"
    for module, counts in progress["counts"].items():
        said = ", ".join(f"{word}: {counts[key]}" for key, word in _WORDS.items() if counts[key])
        lines.append(f"{module:16} {said or 'nothing to reconcile'}")
    lines += [f"{'check' if progress.get('is_rehearsal') else 'done'}: {line}" for line in progress["changes"]]
    if progress["more_changes"]:
        lines.append(f"And {progress['more_changes']} more changes.")
    left = [f"open: {line}" for line in _lines(ran, ("waiting", "failed"))]
    left += [f"skipped: {line}" for line in _lines(ran, ("skipped",))]
    lines += left[:_MOST_LINES]
    if more := len(left[_MOST_LINES:]) + _unlisted(ran, _NOT_DONE):
        lines.append(f"And {more} more subjects.")
    return lines + [f"note: {note}" for note in progress["notes"]]
