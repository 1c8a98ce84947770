"""Whether the holder of a claim is still there, and what becomes of the claims of one that is not."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from .._base.clock import real_now
from .._base.errors import Problem, Scope
from .._kube.errors import Forbidden
from .._kube.names import CLAIM_LABEL, PAUSE_ANNOTATION
from .._kube.objects import Kind, Object, annotations_of, is_terminating, joined, name_of, namespace_of, uid_of
from .._kube.reach import Reach
from .._kube.selectors import parse_selectors
from .._loop.attempt import Attempt
from .._loop.controller import Controller
from .._loop.outcomes import Outcome, done
from .._loop.runner import Runner
from .._loop.subjects import Subject, SubjectReport
from .._loop.task import Task
from .claims import Claim, live_claim, release_patch, written_claim

Absence = Literal["deleted", "paused"]
_CLAIMED = parse_selectors([CLAIM_LABEL])


class ClaimHolders:
    """Looks each holder up once. Make a new one for each attempt."""

    def __init__(self, task: Task[Any]) -> None:
        self._kube = task.cluster.client()
        self._known: dict[tuple[str, ...], Absence | None] = {(): None}

    def binding_claim(self, workload: Object, unless_of: str = "") -> Claim | None:
        """Return the claim that keeps others out: it has not expired, and its holder can still see its work through."""
        claim = live_claim(workload, real_now())
        return claim if claim and claim.holder != unless_of and not self.absence_of(claim) else None

    def absence_of(self, claim: Claim) -> Absence | None:
        if claim.home not in self._known:
            try:
                self._known[claim.home] = self._look_up(*claim.home)
            except (Problem, TypeError) as error:
                if isinstance(error, Problem) and error.scope == Scope.TASK:
                    raise
                self._known[claim.home] = None  # unknown is not permission
        return self._known[claim.home]

    def _look_up(self, api_version: str, kind: str, namespace: str, name: str, uid: str) -> Absence | None:
        # From the server, since this round's lists may be older than the holder.
        home = self._kube.get(Kind(api_version, kind), namespace, name)
        if home is None or uid_of(home) != uid or is_terminating(home):
            return "deleted"
        return None if annotations_of(home).get(PAUSE_ANNOTATION, "").lower() in ("", "false") else "paused"


def sweep_claims(
    controller: Controller[Any, Any],
    subjects: Sequence[Subject[Any]],
    claimed_kinds: Iterable[Kind],
    consequence: str,
    tidy: Callable[[Object, str], Object] = lambda workload, holder: {},
) -> list[SubjectReport]:
    """Drop the claims of the controller's objects that were deleted at work, and report that work as abandoned.

    ``tidy`` gives a patch to send with each release.
    """
    task, wanted = controller.task, controller.options.from_cluster
    if wanted is None or (wanted.name and subjects):
        return []
    kube, holders = task.cluster.client(), ClaimHolders(task)
    ours = tuple(f"{managed.kind.qualified}/" for managed in controller.kinds)

    def abandoned_in(place: tuple[Kind, str | None]) -> list[Subject[Claim]]:
        having = "" if kube.snapshot.holds(*place) else CLAIM_LABEL
        with contextlib.suppress(Forbidden):  # what we may not list, we have not claimed either
            claims = [(each, written_claim(each)) for each in kube.select(*place, _CLAIMED, having=having)]
            return [
                Subject.standing_for(workload, claim, Reach())
                for workload, claim in claims
                if claim and claim.holder.startswith(ours) and holders.absence_of(claim) == "deleted"
            ]
        return []

    def release(attempt: Attempt[Claim]) -> Outcome:
        workload, claim = attempt.subject.manifest, attempt.spec

        def patch_for(obj: Object) -> Object | None:
            is_the_same = written_claim(obj) == claim
            return joined(release_patch(obj, claim.holder), tidy(obj, claim.holder)) if is_the_same else None

        if current := attempt.kube.get(Kind.of(workload), namespace_of(workload), name_of(workload)):
            attempt.kube.change(current, patch_for, detail="released a claim")
        message = f"{claim.holder} was deleted while it was at work here. {consequence}"
        attempt.warn(message)
        attempt.event("Abandoned", message, warning=True, about=workload)
        return done("Abandoned", message, why=message)

    places = [(kind, each) for kind in claimed_kinds if kube.serves(kind) for each in wanted.namespaces or [None]]
    found = [subject for subjects in task.workers.map(abandoned_in, places) for subject in subjects]
    return Runner(task, release).run(controller.in_shard(found))
