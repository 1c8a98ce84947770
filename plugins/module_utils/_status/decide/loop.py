"""Whether the loop is alive. A quiet pass writes nothing, so this weighs evidence, and may find none."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from ..._base.errors import Invalid, listing
from ..._base.times import format_time, parse_zone, time_or_none
from ..._cron.schedules.dialect import parse_schedule
from ..._cron.schedules.timetable import Timetable
from ..._kube.objects import Object, dig, title, title_of
from ..._overview.standing import StatusLine, StatusPart
from ..._overview.writes import last_written_by_us, written_by
from .subjects import overdue_work

LoopState = Literal["alive", "degraded", "stalled", "unknown"]
# The waker writes Namespaces, and the others are no subjects.
_PROVE_NO_PASS = (StatusPart.SLEEP, StatusPart.ADVICE, StatusPart.LOOP)


class LoopEvidence(NamedTuple):
    shows: LoopState
    message: str


def loop_state(evidence: Sequence[LoopEvidence]) -> LoopState:
    shown = {each.shows for each in evidence} - {"unknown"}
    return shown.pop() if len(shown) == 1 else "degraded" if shown else "unknown"


def from_subjects(lines: Sequence[StatusLine], now: datetime, late_after: timedelta) -> Iterator[LoopEvidence]:
    late = sorted((work.at, _title(line)) for line in lines if (work := overdue_work(line.standing, now, late_after)))
    if late:
        names = listing([name for at, name in late], most=2)
        yield LoopEvidence("stalled", f"Work has been due since {format_time(late[0][0])}, for {names}.")
    subjects = [line for line in lines if line.part not in _PROVE_NO_PASS]
    # A task that somebody runs by hand writes a record too, and says nothing of the loop that objects need.
    telling = [line for line in subjects if not line.is_record] or subjects
    writes = [(at, _title(line)) for line in telling if (at := last_written_by_us(line.holder))]
    if writes:
        at, name = max(writes)
        shows: LoopState = "alive" if now - at <= late_after else "unknown"
        yield LoopEvidence(shows, f"A pass last wrote at {format_time(at)}, for {name}.")


def _title(line: StatusLine) -> str:
    return title(line.kind.partition(".")[0], line.namespace, line.name)


def from_cron_job(job: Object, now: datetime, late_after: timedelta) -> LoopEvidence:
    if dig(job, "spec", "suspend"):
        return LoopEvidence("stalled", f"{title_of(job)} is suspended.")
    succeeded, started = (time_or_none(dig(job, "status", key)) for key in ("lastSuccessfulTime", "lastScheduleTime"))
    said = f"{title_of(job)} {f'last succeeded at {format_time(succeeded)}' if succeeded else 'has never succeeded'}"
    try:
        zone = parse_zone(dig(job, "spec", "timeZone", default="UTC"))
        timetable = Timetable((parse_schedule(job["spec"]["schedule"]),), zone, "WallClock", succeeded or now)
    except Invalid:
        return LoopEvidence("unknown", f"{said}, and its schedule cannot be read.")

    def is_fresh(instant: datetime) -> bool:
        """Whether the slot after that time is not yet overdue."""
        return now - next(timetable.after(instant), now) <= late_after

    if succeeded and is_fresh(succeeded):
        return LoopEvidence("alive", f"{said}.")
    if not succeeded and is_fresh(written_by(job, "spec") or now):
        return LoopEvidence("unknown", f"{title_of(job)} is new, and has not yet succeeded.")
    if started and is_fresh(started):
        return LoopEvidence("degraded", f"{said}, though Jobs start. One failed subject fails a Job: read its log.")
    if started and dig(job, "status", "active"):
        return LoopEvidence("stalled", f"{said}, and the Job of {format_time(started)} has not ended. Read its log.")
    return LoopEvidence("stalled", f"{said}, and starts no Jobs. Read its Events.")


def from_operator(deployment: Object) -> LoopEvidence:
    if dig(deployment, "status", "availableReplicas"):
        return LoopEvidence("alive", f"The operator, {title_of(deployment)}, is available.")
    return LoopEvidence("stalled", f"The operator, {title_of(deployment)}, has no available pod.")
