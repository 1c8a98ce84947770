"""Carrying a search on, as far as it can go without waiting. Each step is stored before the next one acts."""

from dataclasses import dataclass, replace
from datetime import timedelta

from ..._base.errors import Invalid
from ..._base.times import format_duration
from ..._experiments.spec import RETRY_ANNOTATION, TRIAL_KIND
from ..._kube.names import digest, shortened
from ..._kube.objects import annotations_of
from ..._loop.attempt import Attempt
from ..._loop.outcomes import Outcome, deferred, failed
from .. import report
from ..decide import course
from ..decide.answers import DONE, Errand, Progress
from ..decide.recipes import Recipe, SearchSite, make_recipe
from ..observe.metrics import MetricReader
from ..spec.experiment import SearchSpec
from ..state import SEARCH_STATE, OpenTrial, SearchState, TrialRole, TrialStage
from .couriers import Courier, ErrandCourier, ObjectCourier
from .measuring import TrialMeasurer, begin_measuring, job_for, remove_job

_LOOK_AGAIN_AFTER = timedelta(seconds=5)
_SETTINGS = ("optimization", "replicas")
_LONGEST_NAME = 50  # a Job's name is also a label


@dataclass
class SearchMemo:
    """What one task keeps about a subject from round to round."""

    has_begun: bool = False
    """The task's ``retry`` and the results of its errands have been taken in."""


class SearchDriver:
    def __init__(self, attempt: Attempt[SearchSpec], reader: MetricReader) -> None:
        subject, options = attempt.subject, attempt.task.options
        self._attempt, self._reader, self._options = attempt, reader, options
        self.site = SearchSite(subject.namespace, subject.name, subject.reach, attempt.task.manifests)
        self.state = SEARCH_STATE.read(attempt.status) or SearchState()
        self.errand: Errand | None = None
        self._errands = ErrandCourier(self.site, options.errand_results or {}, options.state_namespace)
        self._courier: Courier = ObjectCourier(attempt) if subject.has_own_status else self._errands
        written = spec if isinstance(spec := subject.manifest.get("spec"), dict) else {}
        self._revision = digest({key: written[key] for key in written if key not in _SETTINGS and written[key]})
        self._retry_mark = annotations_of(subject.manifest).get(RETRY_ANNOTATION, "")

    def run(self) -> Outcome:
        self._begin()
        while True:
            if self.state.current and self.state.revision != self._revision:
                self._save(course.restoring(self.state))
            step = self._follow(self.state.current) if self.state.current else self._open_next()
            if isinstance(step, Outcome):
                return step
            self._save(step)

    def wind_down(self) -> Outcome | None:
        """Put the Trial under way back, which needs no spec. There is no outcome once nothing is left of it."""
        if trial := self.state.current:
            self._save(course.restoring(self.state))
            step = self._restore(replace(trial, stage=TrialStage.RESTORING))
            if isinstance(step, Outcome):
                return step
            self._save(step)
        return None

    def tidy(self) -> Outcome | None:
        """Have the Trials' record removed. Any sooner, that could make final what an overlapping run applies late."""
        if self.state.has_trial_record and (progress := self._errands.remove_record()).state == "pending":
            return self._deferred("Restoring", "The record of its Trials", "removed", progress)
        return None

    def _begin(self) -> None:
        memo, state = self._attempt.subject.memo(SearchMemo), self.state
        if state.stop and (state.stop.retry_mark != self._retry_mark or (self._options.retry and not memo.has_begun)):
            self._save(course.resumed(state))
        if not memo.has_begun and self._errands.has_strays(state.applied, state.current.name if state.current else ""):
            self._save(self._after_strays())
        memo.has_begun = True

    def _after_strays(self) -> SearchState:
        """The targets may hold anything now, so they are put back before the search goes on."""
        state, last = self.state, self.state.trials[-1:]
        if state.current or not last or state.revision != self._revision:
            return course.restoring(state)
        return course.restoring(self._opened(replace(state, applied=""), TrialRole.SEARCH, last[0].assignments))

    def _open_next(self) -> SearchState | Outcome:
        attempt, state = self._attempt, course.for_revision(self.state, self._revision)
        if self.state.trials and not state.trials:
            attempt.warn("Its spec has changed, so the search begins anew.")
        planned = None
        if not state.stop:
            state, planned = course.plan_next(attempt.spec, state, applies=self._options.apply_winner)
        if planned is None:
            self._save(state)
            return report.ending(attempt.spec, self.state, applies=self._options.apply_winner)
        if not attempt.uid:  # what can be refused is refused before there is a record, whose UID the names need
            self._opened(state, *planned)
            self._save(state)
        return self._opened(state, *planned)

    def _opened(self, state: SearchState, role: TrialRole, assignments: dict[str, int | str]) -> SearchState:
        attempt, number = self._attempt, state.opened + 1
        name = f"{shortened(self.site.name, _LONGEST_NAME)}-{digest(attempt.uid, 4)}-{number:03}"
        recipe = make_recipe(attempt.spec, self.site, name, assignments)
        if attempt.spec.run.job_template and not state.trials:
            attempt.kube.preview_create(job_for(attempt, recipe))
        if attempt.subject.has_own_status and recipe.footprint.has_patches:
            attempt.kube.resource(TRIAL_KIND)  # raises where our CRDs are missing
        trial = OpenTrial(
            name=name, role=role, assignments=assignments, footprint=recipe.footprint, started_at=attempt.now
        )
        leaves_record = recipe.footprint.has_patches and not attempt.subject.has_own_status and role != TrialRole.WINNER
        return replace(state, opened=number, current=trial, has_trial_record=state.has_trial_record or leaves_record)

    def _follow(self, trial: OpenTrial) -> SearchState | Outcome:
        self._attempt.log_decision(f"Trial {trial.name} ({trial.role}): {trial.stage}")
        if trial.stage == TrialStage.RESTORING:
            return self._restore(trial)
        recipe = self._recipe(trial)
        if trial.stage == TrialStage.APPLYING:
            return self._apply(trial, recipe)
        measurer = TrialMeasurer(self._attempt, self.state, trial, recipe, self._reader, self._save)
        return measurer.measure(self._courier.check(trial))

    def _apply(self, trial: OpenTrial, recipe: Recipe) -> SearchState | Outcome:
        state, now, limit = self.state, self._attempt.now, recipe.spec.run.apply_timeout
        progress = self._courier.apply(trial, recipe)
        if progress.state == "failed":
            return course.failed_trial(state, trial, progress.reason, progress.message, now)
        if progress.state == "blocked":
            return course.stopped(state, progress.reason, progress.message)
        if progress == DONE and trial.role == TrialRole.WINNER:
            return replace(state, current=None, applied=trial.name)
        if progress == DONE:
            return begin_measuring(self._attempt, state, trial, recipe)
        if progress.is_open_ended and now > trial.started_at + limit:
            said = f"The values were not live within applyTimeout ({format_duration(limit)}). {progress.message}"
            return course.stopped(state, "NotApplied", said)
        return self._deferred("Applying", f"Trial {trial.name}", "applied", progress)

    def _restore(self, trial: OpenTrial) -> SearchState | Outcome:
        if trial.footprint.has_job:
            remove_job(self._attempt, trial.name)
        try:
            recipe = self._recipe(trial) if self.state.revision == self._revision else None
        except Invalid:
            recipe = None
        finished = next((each for each in self.state.trials[-1:] if each.name == trial.name), None)
        progress = self._courier.restore(trial, recipe, finished)
        if progress == DONE:
            return replace(self.state, current=None)
        if progress.state == "pending":
            return self._deferred("Restoring", f"Trial {trial.name}", "put back", progress)
        said = f"Trial {trial.name} could not be put back, and the next run tries again. {progress.message}"
        return failed("RestoreFailed", said, requeue_at=self._attempt.now + 12 * _LOOK_AGAIN_AFTER)

    def _recipe(self, trial: OpenTrial) -> Recipe:
        return make_recipe(self._attempt.spec, self.site, trial.name, trial.assignments)

    def _deferred(self, reason: str, what: str, fate: str, progress: Progress) -> Outcome:
        """The task does not stay, since another module has to run first."""
        self.errand = progress.errand
        message, why = (f"{what} is {tense} {fate}. {progress.message}" for tense in ("being", "due to be"))
        return deferred(reason, message, why=why, requeue_at=self._attempt.now + _LOOK_AGAIN_AFTER)

    def _save(self, state: SearchState) -> None:
        if state.stop and not self.state.stop:
            state = replace(state, stop=replace(state.stop, retry_mark=self._retry_mark))
        report.announce(self._attempt, self.state, state)
        self.state = state
        report.show(self._attempt, state)
        self._attempt.save()
