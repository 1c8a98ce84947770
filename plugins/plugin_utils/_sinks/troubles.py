"""Decides what is news: it lays a pass beside what the webhook has been told before."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ...module_utils._base.times import format_time
from ...module_utils._kube.errors import ApiError, Unauthorized, Unreachable
from ...module_utils._kube.names import digest
from .passes import Entry, FinishedPass, ModuleRun
from .scopes import RunScope

OUTAGE = "cluster"
"""The key of the trouble that all controllers share. A controller's is its name, and a subject's has five parts."""
_OUTAGE_REASONS = (Unreachable.reason, Unauthorized.reason, ApiError.reason)
_PARAMETERS_PUT_BACK = ("RestartFailed", "Stopped", "TakenBack")
_LONGEST_MESSAGE = 500
_LONGEST_RUN_SECONDS = 3600
_ROLLBACK = "rollback"


@dataclass(frozen=True)
class Trouble:
    at: float
    """When it was noted. A pass that began before that knows no better, and leaves it alone."""
    marks: list[str] = field(default_factory=list)
    """What has been told of it. With none it is over, and stays only until every run that saw it has ended."""
    scope: str = ""
    """For a controller's trouble: that of the run that met it."""


@dataclass(frozen=True, kw_only=True)
class WebhookEvent:
    type: str
    time: str
    controller: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    reason: str = ""
    message: str = ""


@dataclass(frozen=True)
class _Finding:
    key: str
    entry: Entry
    marks: frozenset[str] = frozenset()
    """Each is told once while the trouble lasts. None means that all is well."""
    scope: str = ""
    is_under_way: bool = False


def outage_in(finished: FinishedPass, *, is_suspected: bool = False) -> Entry | None:
    """Where the cluster does not answer us either, any controller's breakdown is put down to that."""
    breakdowns = filter(None, (run.breakdown for run in finished.runs))
    return next((each for each in breakdowns if is_suspected or each["reason"] in _OUTAGE_REASONS), None)


def judge(
    known: Mapping[str, Trouble], finished: FinishedPass, *, knows_all: bool = True
) -> tuple[dict[str, Trouble], list[WebhookEvent]]:
    """Return the troubles after a pass, and the events. Without ``knows_all``, only an outage is judged."""
    troubles, events = dict(known), []
    time = format_time(datetime.fromtimestamp(int(finished.ended), UTC))
    for found in _findings(known, finished, knows_all=knows_all):
        before = known.get(found.key, Trouble(0))
        if before.at > finished.began:
            continue
        marks, event_type = _step(set(before.marks), found)
        if marks != set(before.marks):
            troubles[found.key] = Trouble(finished.ended, sorted(marks), found.scope)
        if event_type:
            events.append(_event(event_type, time, found))
    if troubles != known:
        since = finished.ended - _LONGEST_RUN_SECONDS
        troubles = {key: each for key, each in troubles.items() if each.marks or each.at > since}
    return troubles, events


def _step(told: set[str], found: _Finding) -> tuple[set[str], str | None]:
    if found.is_under_way:  # no recovery yet, but if this attempt is rolled back too, that is news
        return ({"retried"} if _ROLLBACK in told else told), None
    if not found.marks:
        return set(), "recovery" if told else None
    if not (new := found.marks - told):
        return told, None
    # Reasons are few, and stay so that two cannot take turns. Runs of a schedule would pile up.
    reasons = {mark for mark in told if not mark.startswith("run:")}
    return reasons | found.marks, _ROLLBACK if _ROLLBACK in new else "failure"


def _event(event_type: str, time: str, found: _Finding) -> WebhookEvent:
    controller, kind, namespace, name = [*found.key.split("/"), "", "", ""][:4]
    return WebhookEvent(
        type=event_type,
        time=time,
        controller="" if found.key == OUTAGE else controller,
        kind=kind,
        namespace=namespace,
        name=name,
        reason=found.entry.get("reason", ""),
        message=found.entry["message"][:_LONGEST_MESSAGE],
    )


def _findings(known: Mapping[str, Trouble], finished: FinishedPass, *, knows_all: bool) -> Iterator[_Finding]:
    if outage := outage_in(finished, is_suspected=not knows_all):
        yield _Finding(OUTAGE, outage, frozenset([OUTAGE]))
    else:
        yield _Finding(OUTAGE, {"message": "The cluster answers again."})
    for run in finished.runs if knows_all else ():
        if not (breakdown := run.breakdown):
            if run.controller in known and run.scope.takes_over(RunScope.from_label(known[run.controller].scope)):
                yield _Finding(run.controller, {"message": "It runs again."})
            yield from _of_subjects(known, run)
        elif breakdown["reason"] not in _OUTAGE_REASONS:
            yield _Finding(run.controller, breakdown, frozenset([breakdown["reason"]]), run.scope.label)


def _of_subjects(known: Mapping[str, Trouble], run: ModuleRun) -> Iterator[_Finding]:
    source = run.scope.source and digest(run.scope.source)
    entries = {"/".join((run.controller, e["kind"], e["namespace"], e["name"], source)): e for e in run.entries}
    for key, entry in entries.items():
        if marks := _marks_of(entry):
            yield _Finding(key, _with_cause(entry), marks)
        elif entry["outcome"] != "skipped" and key in known:
            yield _Finding(key, entry, is_under_way=entry["outcome"] == "waiting")
    for key in sorted(known.keys() - entries.keys()):
        match key.split("/"):
            case [run.controller, _, namespace, name, read_from] if read_from == source:
                if run.scope.would_list(run.controller, namespace, name):
                    yield _Finding(key, {"message": "It is gone, or has nothing left to reconcile."})


def _marks_of(entry: Entry) -> frozenset[str]:
    marks = {f"run:{digest([each['item'], each['child'], each['reason']])}" for each in entry.get("failures", ())}
    # A policy only repeats what its namespaces say.
    if entry["outcome"] == "failed" and entry["reason"] != "NamespaceFailed":
        marks.add(entry["reason"])
    if entry["reason"] == "PartlyApplied":
        marks.add(entry["reason"])
    if entry["reason"] in _PARAMETERS_PUT_BACK or (marks and entry.get("fates", {}).get("rolled_back")):
        marks.add(_ROLLBACK)
    return frozenset(marks)


def _with_cause(entry: Entry) -> Entry:
    """A schedule whose run has failed has not failed itself, so its own message is about something else."""
    if entry["outcome"] == "failed" or not (failures := entry.get("failures")):
        return entry
    return {"reason": failures[0]["reason"], "message": " ".join(each["message"] for each in failures)}
