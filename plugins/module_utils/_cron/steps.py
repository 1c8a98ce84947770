"""The order of the steps for one schedule."""

from .._base.times import format_time
from .._loop.attempt import Attempt
from .._loop.outcomes import Outcome
from . import observe
from .act import firing, following
from .act.actor import CronActor
from .decide import triggers
from .report.account import CronReport
from .report.advice import advise
from .spec import CronSpec


def reconcile_schedule(attempt: Attempt[CronSpec]) -> Outcome:
    now = attempt.now.replace(microsecond=0)
    observe.check_spec(attempt)
    parent, began_watching = triggers.watch(observe.parent_of(attempt), now)
    timetable = triggers.timetable_of(parent, now)
    upcoming = triggers.upcoming(parent, timetable, now, 2 if attempt.task.options.pass_interval else 1)
    next_at = upcoming[0] if upcoming else None

    actor = CronActor(attempt, parent.with_state(next_schedule_time=next_at and format_time(next_at)), now)
    actor.ensure_record()
    # These two come first, so that what they end or free does not stand in the way of a slot.
    following.follow(actor)
    actor.prune()
    firing.fire(actor, triggers.due_slots(actor.parent, timetable, now))
    firing.fire(actor, triggers.due_requests(actor.parent, actor.changes.firings, now))
    firing.retry(actor)
    if actor.changes.firings or actor.parent.spec.retries:
        following.follow(actor)
    actor.tidy()

    advise(attempt, actor.changes, upcoming, attempt.task.options.pass_interval)
    if began_watching and not actor.changes.firings and not attempt.subject.has_manifest:
        actor.try_templates()
    actor.stage_state()
    return CronReport(attempt, actor.parent, parent.state, actor.changes, next_at, began_watching).publish()
