"""release_rollouts: ends unfinished rollouts from their stored state alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..._base.errors import Invalid, InvalidField, Problem, listing, shown
from ..._base.schema import option, option_group
from ..._kube.names import NamespaceName, NamespaceNames
from ..._kube.objects import namespace_of
from ..._kube.reach import OutOfReach, Reach
from ..._loop.attempt import Attempt
from ..._loop.controller import Controller
from ..._loop.options import SOURCES
from ..._loop.outcomes import Outcome, done
from ..._loop.runner import Runner
from ..._loop.stores import ObjectStore, RecordStore, Store
from ..._loop.subjects import Subject, SubjectReport
from ..act.leftovers import follow_leftovers
from ..act.undo import UndoStore, take_back
from ..decide import outcomes
from ..decide.leftovers import set_aside
from ..observe.targets import former_targets
from ..spec.options import TRIAL, UPSTREAM_TRIAL, PatchOptions
from ..state import RolloutStage, RolloutState, put_rollout, read_rollout
from ..targets import Ref
from ..upstream import AnnotatedStatusStore
from . import decide

_KINDS = {managed.kind.qualified: managed.kind for managed in (TRIAL, UPSTREAM_TRIAL)}
_CUT_SHORT = "Released", "It was unfinished when kubeloop was removed."
_BY_HAND = "Finish or revert it with the task that began it."


@option_group
class OpenRollout:
    subject: str = option("Its kind, namespace and name, as in V(Trial.kubeloop.io/shop/hotfix).", required=True)
    state_namespace: NamespaceName | None = option("Where its record is. Without it, it is an object.")
    is_experimental: bool = option("Whether it is the Trial of a search, of which nothing is to stay.", default=False)

    def __post_init__(self) -> None:
        if self.subject.count("/") != 2 or self.subject.partition("/")[0] not in _KINDS:
            raise InvalidField("subject", f"{shown(self.subject)} is no Trial. Write it like Trial.kubeloop.io/a/b.")


@option_group
class OpenRollouts:
    rollouts: list[OpenRollout] = option("What M(kubeloop.core.release_info) returns under this name.", required=True)
    namespaces: NamespaceNames | None = option("A rollout that has written outside these is left alone, and fails.")


class ReleaseRollouts(Controller[OpenRollouts, PatchOptions]):
    module = "release_rollouts"
    options_type = PatchOptions
    spec_type = OpenRollouts
    kinds = (TRIAL,)
    needs_name = False
    not_offered = (
        *(*SOURCES, "name", "namespace", "state_namespace", "shard"),
        *("state", "retry", "prometheus", "allow_tenant_queries", "revert_namespaces"),
    )

    def run(self, subjects: Sequence[Subject[OpenRollouts]]) -> list[SubjectReport]:
        self.task.module = "patch_apply"  # whatever pauses that pauses this
        self._namespaces = subjects[0].spec.namespaces
        return Runner(self.task, self._settle).run([self._subject(each) for each in subjects[0].spec.rollouts])

    def _subject(self, rollout: OpenRollout) -> Subject[OpenRollout]:
        qualified, namespace, name = rollout.subject.split("/")
        kind, metadata = _KINDS[qualified], {"namespace": namespace, "name": name}
        stand_in = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata}
        subject = Subject.standing_for(stand_in, rollout, Reach())
        if rollout.state_namespace:
            return replace(subject, store=RecordStore(kind, namespace, name, rollout.state_namespace))
        store: Store = (ObjectStore if kind == TRIAL.kind else AnnotatedStatusStore)(kind, namespace, name)
        # The runner's allowed_kinds are gone with it. Beyond this task's, a target must bear the subject's marks.
        reach = replace(self.options.reach_of(namespace), allowed_kinds=None)
        return replace(subject, origin="cluster", store=store, reach=reach)

    def _settle(self, attempt: Attempt[Any]) -> Outcome:
        if attempt.holder is None:
            return done("Absent", "It has no record.")
        if namespace_of(attempt.holder) not in (attempt.subject.namespace, self.options.admin_namespace):
            raise OutOfReach(f"Its record is in another namespace, whose editors could have forged it. {_BY_HAND}")
        state = read_rollout(attempt.status)
        how = decide.settlement(state, is_experimental=attempt.spec.is_experimental)
        return self._follow(attempt, state) if how == "follow" else self._take_back(attempt, state, how == "revert")

    def _follow(self, attempt: Attempt[Any], state: RolloutState) -> Outcome:
        aside = set_aside(state)
        self._check_scope(list(aside.leftovers))
        if aside is not state:
            put_rollout(attempt.status, aside)
        outcome = follow_leftovers(attempt, done("Finished", ""))
        said = outcome.message.replace("The change before this one", "Its change")
        if outcome.reason == "RollbackFailed":
            raise Problem(said, reason=outcome.reason)  # and the targets stay marked
        if outcome.state == "failed" and not outcome.has_work_left:
            return done("TakenBack", said, not_ready=_CUT_SHORT)
        return replace(outcome, message=said or "Finished. Its targets keep what they have.", not_ready=_CUT_SHORT)

    def _take_back(self, attempt: Attempt[Any], state: RolloutState, earlier_too: bool) -> Outcome:
        undo = UndoStore(attempt)
        if undo.is_missing and (decide.has_written(state) or (earlier_too and state.has_written)):
            message = "The Secret with its old values has been deleted. Put the targets right by hand."
            raise Invalid(message, reason="UndoLost")
        refs = list(undo.state.of_all_time()) if earlier_too else decide.unproved_changes(state, undo.state)
        self._check_scope(refs)
        targets = former_targets(attempt, refs)
        # Where every change has its layer, a target without one has nothing to take back.
        if not undo.state.has_layers and (beyond := [ref.title for ref in refs if ref not in targets]):
            raise OutOfReach(f"Its stored state may not reach {listing(beyond)}. {_BY_HAND}")
        results = take_back(attempt, targets, undo.state, earlier_too=earlier_too)
        if stuck := {ref: result for ref, result in results.items() if isinstance(result, Problem)}:
            raise Problem(f"Not everything was taken back. {outcomes.by_target(stuck)}", reason="RollbackFailed")
        if remarks := {ref: result for ref, result in results.items() if result}:
            attempt.warn(outcomes.by_target(remarks))
        undo.put(undo.state.without(refs, earlier_too=earlier_too))
        rest = RolloutState(stage=RolloutStage.REVERTED) if earlier_too else decide.after_taking_back(state)
        put_rollout(attempt.status, rest)
        names = listing([ref.title for ref in results]) or "all its targets"
        return done("TakenBack", f"Taken back on {names}.", not_ready=_CUT_SHORT)

    def _check_scope(self, refs: Sequence[Ref]) -> None:
        if self._namespaces and (outside := [ref.title for ref in refs if ref.namespace not in self._namespaces]):
            raise OutOfReach(f"It has changed {listing(outside)}, outside the scope. {_BY_HAND}")
