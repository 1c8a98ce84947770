"""What a pass tells people: the outcome, Events, warnings, and the part of the status that no decision rests on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from ..._base.errors import Problem, listing
from ..._base.times import format_duration, format_time
from ..._kube.conditions import set_condition
from ..._kube.objects import Object
from ..._loop.attempt import Attempt
from ..._loop.outcomes import Outcome, deferred, done, failed, waiting
from ..._workloads.lookups import Managers
from ..decide import health, retention
from ..spec import CronSpec
from ..state import CronState
from ..values import Child, CronChanges, CronParent, Firing, TriggerResult
from .troubles import RunTroubles

_MOST_ACTIVE_NAMED = 20
_MOST_LISTED = 100
_TRY_AGAIN_AFTER = timedelta(seconds=60)
_WHY_NOT = {
    TriggerResult.REPLACING: "the child that it replaces has not gone yet",
    TriggerResult.FAILED: "creating it failed until the deadline",
    TriggerResult.LIMIT_REACHED: "the total resource limit is reached",
    TriggerResult.TOO_LATE: "its deadline has passed",
    TriggerResult.FORBIDDEN: "an earlier child is still active",
    TriggerResult.MISSED: "a later run has overtaken it",
    TriggerResult.IDLED: "the namespace is idled",
    TriggerResult.NOTHING_MATCHED: "no object matches the selectors",
}


@dataclass(frozen=True)
class CronReport:
    """The account of one pass over one parent."""

    attempt: Attempt[CronSpec]
    parent: CronParent
    state_before: CronState
    changes: CronChanges
    next_at: datetime | None
    began_watching: bool

    def publish(self) -> Outcome:
        """Queue Events and warnings, fill in the status, and return the outcome."""
        attempt, last_success = self.attempt, self.parent.state.last_successful_time
        active = sorted(child.name for child in self.parent.children if child.phase == "active")
        troubles = RunTroubles(attempt, self.parent.state, self.state_before)
        self._announce()
        troubles.announce()
        if attempt.subject.has_ready_condition:
            schedule = "; ".join(each.text for each in attempt.spec.all_schedules)
            attempt.set_status({"schedule": schedule})
            attempt.set_status({"active": active[:_MOST_ACTIVE_NAMED] or None, "activeCount": len(active)})
            reason, message = ("Scheduled", "") if self.next_at else self._at_rest()
            condition = {"type": "Scheduled", "status": str(bool(self.next_at)), "reason": reason, "message": message}
            set_condition(attempt.status, condition, attempt.now)
        extra = {
            "next_schedule_time": self.parent.state.next_schedule_time,
            "last_successful_time": last_success and format_time(last_success),
            "active": active[:_MOST_ACTIVE_NAMED],
            "managed_by": Managers(attempt.kube).of(attempt.subject.manifest),
        }
        most = None if attempt.task.options.report == "all" else _MOST_LISTED
        due = health.success_due(self.parent, attempt.now)
        optional = {
            "success_due_time": due and format_time(due),
            "overdue": bool(troubles.overdue()),
            "failures": troubles.listed()[:most],
            "last_successes": self._last_successes()[:most],
            "kept": self._kept()[:most],
        }
        return replace(self._outcome(troubles), extra=extra | {key: each for key, each in optional.items() if each})

    def _last_successes(self) -> list[Object]:
        return [
            {
                "item": each.item,
                "last_successful_time": each.last_successful_time and format_time(each.last_successful_time),
                "overdue": each.overdue,
            }
            for each in self.parent.state.last_successes
            if each.item
        ]

    def _kept(self) -> list[Object]:
        """Say why each child stays, where others go or everything is asked for."""
        if not (self.changes.pruned or self.attempt.task.options.report == "all"):
            return []
        kept = retention.reasons_to_keep(self.parent, self.attempt.now).items()
        return [{"name": child.name, "item": child.item, "reasons": reasons} for child, reasons in kept if reasons]

    def _announce(self) -> None:
        attempt = self.attempt
        if self.changes.created:
            attempt.event("SuccessfulCreate", f"Created {_named(self.changes.created)}.")
        if proved := self._proved:
            attempt.event("Proved", f"Proved {_named(proved)}.")
        if self.changes.ended:
            attempt.event("DeletedAtDeadline", f"Deleted {_named(self.changes.ended)}.", warning=True)
        for problem in [*self.changes.refusals, *self.changes.held_up.values()][:1]:
            attempt.event("RunHeldUp", problem.message, warning=True)
        if self.parent.inherited and self.changes.firings:
            effect = "waits for" if attempt.spec.concurrency_policy == "Forbid" else "does not replace"
            attempt.warn(
                f"It {effect} what an earlier schedule of its name left active: {_named(list(self.parent.inherited))}. "
                "To treat those as its own, set adopt."
            )
        if not (self.next_at or attempt.spec.suspend):
            attempt.warn(self._at_rest()[1])
        for firing in self.changes.firings:
            if firing.problems:
                attempt.event("FailedCreate", firing.problems[0].message, warning=True)
            elif firing.result != TriggerResult.CREATED and not firing.is_open:
                attempt.event(firing.result.value, _why_not(firing), warning=firing.result != TriggerResult.IDLED)
            if firing.result in (TriggerResult.LIMIT_REACHED, TriggerResult.NOTHING_MATCHED):
                attempt.warn(_why_not(firing))
        if late := [firing.trigger for firing in self.changes.firings if firing.result == TriggerResult.TOO_LATE]:
            attempt.warn(
                f"The slot {format_time(late[-1].time)} was found {format_duration(attempt.now - late[-1].due_at)} "
                f"late, past its deadline of {attempt.spec.trigger_deadline_seconds}s. If that is the gap between "
                "passes, raise the deadline or run more often."
            )

    def _outcome(self, troubles: RunTroubles) -> Outcome:
        changes, now = self.changes, self.attempt.now
        next_at = min(filter(None, (self.next_at, health.next_look(self.parent, now))), default=None)
        soon = min(filter(None, (next_at, now + _TRY_AGAIN_AFTER)))
        if problems := [problem for firing in changes.firings for problem in firing.problems] + changes.refusals:
            return failed("FailedCreate", _first_of(problems), requeue_at=soon)
        if changes.held_up:
            return failed("RunHeldUp", _first_of(list(changes.held_up.values())), requeue_at=soon)
        if self.parent.unreadable:
            return failed("Forbidden", _first_of(self.parent.unreadable), requeue_at=soon)
        held = [firing for firing in changes.firings if firing.is_open]
        replacing = next((firing for firing in held if firing.result == TriggerResult.REPLACING), None)
        if overdue := troubles.overdue():
            return failed(
                "NoRecentSuccess", overdue, requeue_at=soon if held else next_at, has_work_left=bool(replacing)
            )
        if replacing:
            return waiting(TriggerResult.REPLACING.value, _why_not(replacing))
        if held:
            return deferred(TriggerResult.FORBIDDEN.value, _why_not(held[0]), requeue_at=soon)
        return done(*self._what_was_done(troubles), requeue_at=next_at, not_ready=troubles.summary(), why=self._why())

    def _why(self) -> str | None:
        changes = self.changes
        if passed_over := [firing for firing in changes.firings if firing.result != TriggerResult.CREATED]:
            return _why_not(passed_over[-1])
        if not changes.created and self._proved:
            return f"The steps of {_named(self._proved)} have succeeded."
        return None

    def _what_was_done(self, troubles: RunTroubles) -> tuple[str, str]:
        passed_over = [firing for firing in self.changes.firings if firing.result != TriggerResult.CREATED]
        if self.changes.created:
            rest = f". {_why_not(passed_over[-1])}" if passed_over else ""
            return "SuccessfulCreate", f"created {_named(self.changes.created)}{rest}"
        if self._proved:
            return "Proved", f"proved {_named(self._proved)}"
        if passed_over:
            return passed_over[-1].result.value, _why_not(passed_over[-1])
        if self.changes.firings:
            return "AlreadyCreated", "The child was there already."
        if self.changes.ended:
            return "ActiveDeadlineExceeded", f"deleted {_named(self.changes.ended)} at the deadline"
        if deleted := self.changes.pruned or (not self.changes.judged and self.changes.cleared):
            return "Pruned", f"deleted {_named(deleted)}"
        return troubles.summary() or self._at_rest()

    @property
    def _proved(self) -> list[Child]:
        return [child for child in self.changes.judged if child.proof == "passed"]

    def _at_rest(self) -> tuple[str, str]:
        """Return the reason and the message for a pass with nothing to do."""
        if self.attempt.spec.suspend:
            return "Suspended", "It is suspended."
        if self.next_at is None:
            return "NeverFires", "Its schedule never fires: the date does not exist. To stop on purpose, use suspend."
        return "Watching" if self.began_watching else "NotDue", f"It next runs at {format_time(self.next_at)}."


def _first_of(problems: Sequence[Problem]) -> str:
    return problems[0].message + (f" And {len(problems) - 1} more." if len(problems) > 1 else "")


def _why_not(firing: Firing) -> str:
    trigger = "the request to run now" if firing.trigger.token else f"the slot {format_time(firing.trigger.time)}"
    items = f" ({', '.join(firing.left_out)})" if firing.left_out else ""
    return f"No child{' yet' if firing.is_open else ''} for {trigger}{items}: {_WHY_NOT[firing.result]}."


def _named(children: list[Child]) -> str:
    return listing(sorted(child.title for child in children))
