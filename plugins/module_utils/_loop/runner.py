"""Reconciles subjects concurrently, in rounds.

Nobody waits inside a controller. A subject that is waiting is reconciled again in the next round, from a new
snapshot, so waiting in one task and carrying on in a later pass are the same code, and a round costs one list per
kind however many subjects wait.
"""

import contextlib
import os
import random
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from .._base.budget import TooDeep
from .._base.errors import Invalid, Problem, Scope
from .._base.log import log, progress
from .._kube.conditions import set_condition
from .._kube.names import PAUSE_ANNOTATION
from .._kube.objects import dig, is_terminating
from .attempt import Attempt
from .outcomes import Outcome, failed, skipped, waiting
from .subjects import Subject, SubjectReport
from .task import Task
from .waits import WaitTeller
from .wording import as_made, as_rehearsed

_DECISIONS = 20
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 3
_RETRY_AFTER_FAILURE = timedelta(seconds=60)


@dataclass(frozen=True)
class Runner:
    """Calls ``reconcile`` for each subject until none is waiting, and stores each one's status."""

    task: Task[Any]
    reconcile: Callable[[Attempt[Any]], Outcome]
    show_problem: Callable[[Attempt[Any], Problem], None] | None = None
    unfinished: Callable[[Attempt[Any]], str] = lambda attempt: ""
    when_paused: Callable[[Attempt[Any], Outcome], Outcome] = lambda attempt, outcome: outcome
    """For work that must not stay as it is during a pause."""

    def run(self, subjects: Sequence[Subject[Any]]) -> list[SubjectReport]:
        task = self.task
        reports = [
            SubjectReport(subject, task.new_journal(), waiting("Pending", "Not reconciled yet."))
            for subject in subjects
        ]
        self._run_rounds(reports)
        for report in reports:
            report.outcome = as_made(report) if task.can_wait else as_rehearsed(report)
        return reports

    def _run_rounds(self, reports: list[SubjectReport]) -> None:
        task, teller, started = self.task, WaitTeller(), time.monotonic()
        pending, pause = reports, _FIRST_PAUSE_SECONDS
        while True:
            began, writes = time.monotonic(), _writes(reports)
            task.workers.map(self._reconcile_once, pending)
            pending = [report for report in pending if report.outcome.is_under_way]
            if not (pending and task.options.wait and task.can_wait and task.seconds_left > 0):
                return
            if line := teller.line(pending, time.monotonic() - started):
                progress.info("%s", line)
            pause = _FIRST_PAUSE_SECONDS if _writes(reports) > writes else min(pause * 1.4, _LONGEST_PAUSE_SECONDS)
            # Resting at least half as long as a round takes keeps a large wait from hammering the server.
            rest = max(pause, min((time.monotonic() - began) / 2, _LONGEST_PAUSE_SECONDS))
            log.debug("wait: %d waiting, next round in %.1f s", len(pending), rest)
            time.sleep(max(0, min(rest, task.seconds_left)))
            task.begin_round()

    def _reconcile_once(self, report: SubjectReport) -> None:
        for decision in range(1, _DECISIONS + 1):
            kube = self.task.cluster.client(report.subject.reach, report.journal, fresh=decision > 1)
            attempt, writes = Attempt(self.task, report.subject, kube), len(report.journal.actions)
            try:
                report.outcome = self._decide(attempt)
            except Exception as error:  # one subject's bug must not stop the others
                problem = error if isinstance(error, Problem) else unexpected(error)
                report.outcome, report.fatal = self._failure(problem), problem.scope == Scope.TASK
                if problem.scope == Scope.SUBJECT:
                    log.debug("retry: %s after %s, from a new read", report.subject.title, problem.reason)
                    time.sleep(random.uniform(0, 0.01 * decision))
                    continue
                if not report.fatal:
                    self._show(attempt, problem, report.outcome)
            finally:
                if len(report.journal.actions) > writes:
                    attempt.send_events()
            attempt.log_decision(f"{report.outcome.state} ({report.outcome.reason}): {report.outcome.message}")
            return

    def _decide(self, attempt: Attempt[Any]) -> Outcome:
        subject = attempt.subject
        attempt.load()
        if subject.has_own_status and (attempt.holder is None or is_terminating(attempt.holder)):
            return self._left_alone(attempt, "Deleted", "It is being deleted.")
        record = None if subject.has_own_status else attempt.holder
        if attempt.is_paused(subject.manifest) or (record is not None and attempt.is_paused(record)):
            paused = self._left_alone(attempt, "Paused", f"Paused by the annotation {PAUSE_ANNOTATION}.")
            return self.when_paused(attempt, paused)
        outcome = self.reconcile(attempt)
        _set_ready(attempt, outcome)
        attempt.save()
        return outcome

    def _left_alone(self, attempt: Attempt[Any], reason: str, message: str) -> Outcome:
        return naming_unfinished(attempt, skipped(reason, message), self.unfinished)

    def _failure(self, problem: Problem) -> Outcome:
        retry_at = None if problem.is_terminal else self.task.now + _RETRY_AFTER_FAILURE
        return failed(problem.reason, problem.message, requeue_at=retry_at, has_work_left=problem.has_work_left)

    def _show(self, attempt: Attempt[Any], problem: Problem, outcome: Outcome) -> None:
        if not attempt.subject.has_own_status or attempt.holder is None:
            return
        attempt.event(problem.reason, problem.message, warning=True)
        with contextlib.suppress(Problem, RecursionError):  # the failure is in the result, whatever the status takes
            attempt.drop_unsaved()
            if self.show_problem and (problem.is_terminal or attempt.subject.has_upstream_status):
                self.show_problem(attempt, problem)
            _set_ready(attempt, outcome)
            attempt.save()


def naming_unfinished(attempt: Attempt[Any], outcome: Outcome, unfinished: Callable[[Attempt[Any]], str]) -> Outcome:
    """Warn of the work that nobody follows for now, and add it to the outcome's message."""
    with contextlib.suppress(Invalid):  # state that cannot be read must not stand in the way of a pause or a removal
        if said := unfinished(attempt):
            message, is_a_removal = f"{outcome.message} {said}", outcome.state == "done"
            attempt.warn(said if is_a_removal and not attempt.task.can_wait else message)
            return replace(outcome, message=message, why=said if is_a_removal else None)
    return outcome


def _set_ready(attempt: Attempt[Any], outcome: Outcome) -> None:
    if not attempt.subject.has_ready_condition or outcome.state == "skipped":
        return
    # What was done differs from pass to pass; saying it here would make the next pass write again.
    trouble = outcome.not_ready if outcome.state == "done" else (outcome.reason, outcome.message)
    reason, message = trouble or ("Reconciled", "")
    generation = dig(attempt.subject.manifest, "metadata", "generation")
    condition = {"type": "Ready", "status": str(trouble is None), "reason": reason, "message": message}
    set_condition(attempt.status, condition | {"observedGeneration": generation}, attempt.now)
    attempt.status["observedGeneration"] = generation


def _writes(reports: Sequence[SubjectReport]) -> int:
    return sum(not action.bookkeeping for report in reports for action in report.journal.actions)


def unexpected(error: Exception) -> Problem:
    """Describe a bug by its type and place. Its text is left out, since it could hold a Secret's data."""
    if isinstance(error, RecursionError):
        return TooDeep()
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    place = " < ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in reversed(frames))
    return Problem(
        f"Unexpected {type(error).__name__} at {place}. If its stored status was edited by hand, undo that; "
        "otherwise this is a bug in kubeloop.core, please report it.",
        reason="InternalError",
    )
