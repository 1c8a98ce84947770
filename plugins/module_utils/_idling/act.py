"""Carries out the steps of a plan. A workload's count and markers go in the request that scales it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._base.errors import Problem, Scope, listing
from .._kube.errors import ApiError, NotFound
from .._kube.field_managers import FIELD_MANAGER
from .._kube.objects import Object, joined, merged, name_of, namespace_of
from .._layers.owners import has_fields_due, managers_of
from .._layers.sleep import has_sleep_layer
from .._layers.stack import hand_back, keep_overwritten_sleep, lay_sleep_on, take_sleep_out
from .._loop.attempt import Attempt
from .._workloads.idled import is_marked_idled
from . import state
from .decide import plan as steps
from .observed import IdleWorkload, ObservedNamespace
from .sharing import needs_share, sharing_hook, sharing_sleep


@dataclass
class NamespaceMemo:
    """What this task has done in a namespace, by each workload's label. It outlasts conflicts and rounds."""

    touched: dict[str, IdleWorkload] = field(default_factory=dict)
    sizes_before_pause: dict[str, int] = field(default_factory=dict)


class NamespaceWriter:
    """Sends the writes of one attempt, and keeps track of what they make of the namespace."""

    def __init__(self, attempt: Attempt[Any], stored_note: state.NamespaceNote) -> None:
        self._attempt, self._kube, self._stored_note = attempt, attempt.kube, stored_note
        self._memo = attempt.subject.memo(NamespaceMemo)
        self._written: dict[IdleWorkload, IdleWorkload] = {}

    def carry_out(self, plan: steps.IdlePlan) -> ObservedNamespace:
        """Return the namespace as the steps leave it."""
        seen, refusals = plan.seen, list[Problem]()
        for step in plan.steps:
            match step:
                case steps.SaveNamespace():
                    seen = self._save(seen, step)
                case steps.PatchIngresses(patches, detail):
                    _raise_together(self._try_each(self._patch_ingress, patches, detail=detail))
                case steps.PutToSleep(sleeps, sizes_before_pause):
                    self._memo.sizes_before_pause.update(sizes_before_pause)
                    _raise_together(self._try_each(self._put_to_sleep, sleeps.items(), prefix=seen.marker_prefix))
                case steps.WakeWorkloads(sizes):
                    refusals += self._try_each(self._wake, sizes.items())
                case steps.ClearStaleMarkers():
                    stale = [(each,) for each in seen.workloads if not each.sleep and _needs_tidying(each.obj)]
                    _raise_together(self._try_each(self._unmark, stale))
                    unshared = [(each,) for each in seen.sleepers if sharing_sleep(each.obj)]
                    _raise_together(self._try_each(self._share, unshared))
                case steps.ShowWarning(text):
                    self._attempt.warn(text)
                case steps.FailWith(problems):
                    _raise_together(problems)
            if self._written:
                seen = replace(seen, workloads=[self._written.pop(each, each) for each in seen.workloads])
        return replace(seen, refusals=refusals) if refusals or seen.refusals else seen

    def _save(self, seen: ObservedNamespace, step: steps.SaveNamespace) -> ObservedNamespace:
        labels: dict[str, str | None] = dict.fromkeys(state.true_labels(seen.obj, *step.served))
        if step.is_falling_asleep or seen.has_sleepers:
            labels[f"{seen.marker_prefix}idled"] = "true"
        else:  # a namespace that never slept gets no label
            labels |= dict.fromkeys(state.true_labels(seen.obj, "idled"), "false")
        annotations = {state.AWAKE_UNTIL: None if step.ends_awake_until else seen.awake_until}
        if seen.note != self._stored_note:
            self._stored_note = seen.note
            annotations[state.NOTE_ANNOTATION] = state.NAMESPACE_NOTE.encode(seen.note)
            annotations[state.STATUS_ANNOTATION] = seen.note.in_words()
        patch = state.metadata_patch(seen.obj, labels, annotations)
        return replace(seen, obj=self._kube.patch(seen.obj, patch)) if patch else seen

    def _put_to_sleep(self, workload: IdleWorkload, sleep: state.Sleep, prefix: str) -> None:
        markers, detail = state.marking(workload.obj, sleep, prefix), _describe_resize(workload, sleep.level)
        markers = joined(markers, lay_sleep_on(workload.obj, workload.size, workload.row))
        detail += "; it was changed while asleep" if is_marked_idled(workload.obj) and not workload.sleep else ""
        if workload.row.sleeps:
            patch = joined(markers, workload.row.resized(sleep.level), self._kept_count(workload))
            # Unless it is strict, the server drops a misspelt switch, and the markers would lie.
            obj = self._kube.patch(workload.obj, patch, detail=detail, strict=sleep.switch is not None)
        else:
            # /scale cannot carry the markers. Stopped in between, it is a running workload with stale markers.
            obj = self._scale(workload, self._patch(workload.obj, markers, "saved its count"), sleep.level, detail)
        self._note_change(workload, obj=obj, size=sleep.level, sleep=sleep)
        self._share(workload)

    def _share(self, workload: IdleWorkload) -> None:
        asleep = self._written.get(workload, workload)
        obj, unscaled = asleep.obj, None
        if needs_share(obj) and not workload.row.sleeps:  # /scale answers with no more than the count
            obj, unscaled = self._kube.get(workload.kind, namespace_of(obj), name_of(obj)) or obj, workload.obj
        obj = self._edit_owners(obj, lambda current: sharing_sleep(current, unscaled))
        self._written[workload] = replace(asleep, obj=obj)

    def _patch_ingress(self, ingress: Object, body: Object, detail: str) -> None:
        self._edit_owners(self._edit_owners(self._patch(ingress, body, detail), hand_back), sharing_hook)

    def _wake(self, workload: IdleWorkload, size: int | None) -> None:
        markers = joined(state.unmarking(workload.obj), take_sleep_out(workload.obj, workload.size, workload.row))
        detail = _describe_resize(workload, size)
        if workload.row.sleeps:
            obj = self._patch(workload.obj, joined(markers, workload.row.resized(size)), detail)
        else:
            obj = self._patch(self._scale(workload, workload.obj, size, detail), markers, "cleared its markers")
        self._note_change(workload, obj=obj, size=size, sleep=None)  # the write that follows may be refused
        self._note_change(workload, obj=self._hand_back(obj), size=size, sleep=None)

    def _unmark(self, workload: IdleWorkload) -> None:
        patch = joined(
            state.unmarking(workload.obj), self._kept_count(workload), take_sleep_out(workload.obj, workload.size)
        )
        obj = self._patch(workload.obj, patch, "cleared its markers")
        self._written[workload] = replace(workload, obj=self._hand_back(obj))

    def _hand_back(self, obj: Object) -> Object:
        return self._edit_owners(self._edit_owners(obj, hand_back), sharing_sleep)

    def _edit_owners(self, obj: Object, edit: Callable[[Object], Object | None]) -> Object:
        return self._kube.change(obj, edit, bookkeeping=True, detail="field ownership")

    def _kept_count(self, workload: IdleWorkload) -> Object:
        """Keep the saved count of a sleep that a patch wrote over, as those of a release without layers did."""
        patch = (
            keep_overwritten_sleep(workload.obj) if workload.row.has_replicas and has_sleep_layer(workload.obj) else {}
        )
        return patch if patch and FIELD_MANAGER in managers_of(workload.obj, ("spec", "replicas")) else {}

    def _note_change(self, workload: IdleWorkload, **changes: Any) -> None:
        self._written[workload] = self._memo.touched[workload.label] = replace(workload, **changes)

    def _patch(self, obj: Object, body: Object, detail: str) -> Object:
        return self._kube.patch(obj, body, detail=detail) if body else obj

    def _scale(self, workload: IdleWorkload, obj: Object, size: int | None, detail: str) -> Object:
        if size != workload.size:
            scale = self._kube.patch(obj, {"spec": {"replicas": size}}, subresource="scale", detail=detail)
            obj = merged(obj, {"metadata": {"resourceVersion": scale["metadata"]["resourceVersion"]}})
            self._written[workload] = replace(workload, obj=obj)  # the write that follows may be refused
        return obj

    def _try_each(self, write: Callable[..., object], items: Collection[tuple[Any, ...]], **how: str) -> list[Problem]:
        """Try every item, and return what the server refused. A conflict is raised, for the runner to decide again."""

        def refusal(arguments: tuple[Any, ...]) -> Problem | None:
            try:
                write(*arguments, **how)
            except ApiError as error:
                return None if isinstance(error, NotFound) else error
            return None

        # Namespaces run side by side already, so only a large one gains from threads of its own.
        task = self._attempt.task
        is_large = len(items) > task.options.usual_concurrency
        results = task.workers.map(refusal, items) if is_large else map(refusal, items)
        problems = [problem for problem in results if problem]
        if wider := [problem for problem in problems if problem.scope > Scope.TARGET]:
            raise wider[0]
        return problems


def _needs_tidying(awake: Object) -> bool:
    return state.has_markers(awake) or has_fields_due(awake)


def _describe_resize(workload: IdleWorkload, size: int | None) -> str:
    return "rewrote its markers" if size == workload.size else workload.row.describe_resize(workload.size, size)


def _raise_together(problems: Sequence[Problem]) -> None:
    if len(problems) > 1:
        raise Problem(listing([problem.message for problem in problems], " "), reason=problems[0].reason)
    if problems:
        raise problems[0]
