"""Puts a subject's writes into words, so that its message says what was done or, in check mode, what would be."""

from dataclasses import replace

from .._base.errors import listing
from .._kube.journal import Action
from .._kube.objects import NAMESPACE
from .outcomes import Outcome
from .subjects import Subject, SubjectReport

_MOST_NAMED = 2
_MOST_CLAUSES = 4
_LONGEST_DETAIL = 80
# What a patch is called, by the first word of its detail.
_PATCH_VERBS = {
    "replicas": "scale",
    "suspended": "suspend",
    "resumed": "resume",
    "paused": "pause",
    "resize": "resize",
    "reverse": "revert",
}
_IN_THE_PAST = {"apply": "applied", "set": "set", "reset": "reset"}
_THEN = {"waiting": "wait", "deferred": "wait", "skipped": "skip it", "failed": "fail"}


def as_made(report: SubjectReport) -> Outcome:
    """Return the outcome of a real run."""
    outcome = report.outcome
    if outcome.omits_writes and outcome.state != "failed" and (work := _work(report)):
        return replace(outcome, message=f"{_in_words(work, report.subject, past=True)}. {outcome.message}")
    return outcome


def as_rehearsed(report: SubjectReport) -> Outcome:
    """Return the outcome of check mode, whose message claims nothing that was only tried."""
    outcome, work = report.outcome, _work(report)
    rest = outcome.message if outcome.why is None else outcome.why
    if outcome.state == "failed" and not work:
        return outcome
    if not report.journal.actions:
        return replace(outcome, message=rest or outcome.message)
    would = f"would {_in_words(work, report.subject) if work else _upkeep(report)}"
    if not work or (outcome.why is not None and outcome.state != "failed"):
        return replace(outcome, message=f"{would}. {rest}".rstrip())
    ending = "." if outcome.state == "done" else f", and then {_THEN[outcome.state]}: {rest}"
    return replace(outcome, message=would + ending)


def _work(report: SubjectReport) -> list[Action]:
    """Return the writes that people care about. Those to the subject itself count only if there is no other."""
    subject = report.subject
    actions = [each for each in report.journal.actions if not (each.bookkeeping or each.is_on_a_store)]
    itself = subject.kind.kind, subject.namespace, subject.name
    return [each for each in actions if (each.kind, each.namespace, each.name) != itself] or actions


def _upkeep(report: SubjectReport) -> str:
    last = report.journal.actions[-1]
    if last.is_on_a_store:
        return "remove its record" if last.verb == "delete" else "update its record"
    return "update its status" if last.detail == "status" else f"update kubeloop's notes on {last.kind} {last.name}"


def _in_words(actions: list[Action], subject: Subject[object], *, past: bool = False) -> str:
    """Word a clause for each verb and kind, in the order in which they first occur."""
    groups: dict[tuple[str, str], list[Action]] = {}
    created = {(each.kind, each.namespace, each.name) for each in actions if each.verb == "create"}
    for action in actions:
        if action.verb != "patch" or (action.kind, action.namespace, action.name) not in created:
            groups.setdefault((_verb(action), action.kind), []).append(action)
    home = subject.name if subject.kind == NAMESPACE else subject.namespace
    clauses = [f"{_past(verb) if past else verb} {_objects(group, home)}" for (verb, kind), group in groups.items()]
    return listing(clauses, most=_MOST_CLAUSES)


def _verb(action: Action) -> str:
    return _PATCH_VERBS.get(action.detail.partition(" ")[0], "patch") if action.verb == "patch" else action.verb


def _past(verb: str) -> str:
    return _IN_THE_PAST.get(verb) or f"{verb.removesuffix('e')}ed"


def _objects(actions: list[Action], home: str) -> str:
    """Name or count the objects, with the detail if they share one that says more than the verb."""
    first, details = actions[0], {each.detail for each in actions}
    places = sorted({("" if each.namespace == home else each.namespace, each.name) for each in actions})
    names = ["/".join(filter(None, place)) for place in places]
    named = f"{first.kind} {names[0]}"
    if len(names) > 1:
        kinds = _plural(first.kind)
        named = f"{kinds} {' and '.join(names)}" if len(names) <= _MOST_NAMED else f"{len(names)} {kinds}"
    detail = first.detail if len(details) == 1 and len(first.detail) <= _LONGEST_DETAIL else ""
    if first.verb in ("set", "reset"):
        return f"{detail or 'parameters'} on {named}"
    says_more = detail and _verb(first) not in ("suspend", "resume", "resize", "revert")
    return f"{named} ({detail.rstrip('.')})" if says_more else named


def _plural(kind: str) -> str:
    if kind.endswith("y") and not kind.endswith(("ay", "ey")):
        return f"{kind[:-1]}ies"
    return f"{kind}es" if kind.endswith("ss") else f"{kind.removesuffix('s')}s"
