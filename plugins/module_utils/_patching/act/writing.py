"""The writes of a rollout: its checkpoints, its patches, and the release of its claims."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..._base.clock import real_now
from ..._base.errors import Invalid, Problem, Scope
from ..._kube.errors import ApiError, Conflict, NotFound
from ..._kube.objects import Kind, Object, joined, name_of, namespace_of
from ..._layers.edits import Edit, edits_between
from ..._layers.stack import Buried, Layer, cede, lay_on, owners_before, visible_content
from ..._loop.attempt import Attempt
from ..._workloads.claims import Claim
from ..._workloads.holders import ClaimHolders
from ..decide import rollout
from ..decide.proposals import claim_for, has_moved
from ..observe.dry_runs import proposals_for
from ..observe.targets import TargetFinder, read_again
from ..patches.resizes import RESIZE, split_resize
from ..plan import PatchPlan
from ..spec.options import PatchSpec
from ..state import PatchMemo, Proof, ReversePatch, ReversePatches, RolloutState, identity_of, put_rollout
from ..targets import PatchProposal, PatchTarget, Ref, TargetPhase, configs_first
from .undo import UndoStore, release_claims

_TRIES = 8
_NOT_NAMED = PatchProposal(TargetPhase.SKIPPED, "NotNamed", "the patches no longer concern it")


@dataclass
class TargetWriter:
    """Makes the writes of one attempt at a rollout: its checkpoints, its patches, and the release of its claims."""

    attempt: Attempt[PatchSpec]
    plan: PatchPlan
    finder: TargetFinder
    _undo: UndoStore | None = None

    @property
    def undo(self) -> UndoStore:
        # In Python 3.11 a cached_property has one lock for all instances, so subjects would read their Secrets in turn.
        self._undo = self._undo or UndoStore(self.attempt)
        return self._undo

    @functools.cached_property
    def _identity(self) -> str:
        return self.attempt.subject.identity

    @functools.cached_property
    def _holders(self) -> ClaimHolders:
        return ClaimHolders(self.attempt.task)

    def seconds(self) -> int:
        """Return the time in seconds since 1970, which during a large wave is well past that of the round."""
        attempt = self.attempt
        return int(attempt.now.timestamp()) + int((attempt.task.clock() - attempt.now).total_seconds())

    def checkpoint(self, state: RolloutState) -> UndoStore:
        """Store the state before acting on it, and make sure that no other run has moved on since it was read."""
        attempt, undo, read = self.attempt, self.undo, self.attempt.holder
        put_rollout(attempt.status, state)
        attempt.save()
        if read is not None and attempt.holder is read:
            current = attempt.kube.get(Kind.of(read), namespace_of(read), name_of(read))
            if current is None or current["metadata"]["resourceVersion"] != read["metadata"]["resourceVersion"]:
                raise Conflict(f"Another run is working on {attempt.subject.title}. Run again.", 409)
        return undo

    def release(self, refs: Iterable[Ref]) -> None:
        release_claims(self.attempt, self.finder.all_named(refs).values())

    def claim_on(self, target: PatchTarget) -> Claim | None:
        """Return the claim of somebody else that keeps us off the target."""
        return self._holders.binding_claim(target.live, unless_of=self._identity) if target.live else None

    def reverse_patches(self, proposals: Mapping[Ref, PatchProposal]) -> ReversePatches:
        lives = {ref: self.finder.targets[ref].live for ref in proposals}
        return {ref: ReversePatch(identity_of(live), proposals[ref].edits) for ref, live in lives.items() if live}

    def write_wave(self, state: RolloutState, refs: Sequence[Ref]) -> RolloutState:
        """Patch the targets. Those that somebody else has claimed stay pending, as do all once too many have failed."""
        for group in configs_first(refs):
            tries_left = _TRIES
            while group and rollout.failures_allowed(state, self.plan) >= 0:
                if not tries_left:
                    raise Conflict(f"{group[0].title} changes faster than it can be patched. Run again.", 409)
                state, proposals = self._propose(state, group)
                state, group = self._send_all(state, proposals)
                tries_left -= 1
        return state

    def _propose(self, state: RolloutState, refs: list[Ref]) -> tuple[RolloutState, dict[Ref, PatchProposal]]:
        """Look at the targets again, and return the patches that are still to be sent."""
        self.finder.restart(rollout.restarts_due(state))
        named = {ref: target for ref, target in self.finder.all_named(refs).items() if target.changes}
        free = [each for each in named.values() if not self.claim_on(each)]
        proposals = proposals_for(self.attempt, self.plan, free, state.asked)
        proposals |= {ref: _NOT_NAMED for ref in refs if ref not in named}
        pending = (ref for ref, proposal in proposals.items() if proposal.phase == TargetPhase.PENDING)
        to_send = {ref: proposals[ref] for ref in pending if not self.claim_on(named[ref])}
        checked = (ref for ref in to_send if named[ref].must_prove_itself)
        proofs = {ref: Proof.of(self.plan, named[ref], has_pods=to_send[ref].has_pods) for ref in checked}
        state = replace(state, proofs=state.proofs | proofs)
        return rollout.with_proposals(state, proposals, named, self.seconds()), to_send

    def _send_all(self, state: RolloutState, proposals: dict[Ref, PatchProposal]) -> tuple[RolloutState, list[Ref]]:
        """Send the patches in parallel. Also return the targets that changed under us, and need a new look."""
        failures_allowed = rollout.failures_allowed(state, self.plan)
        if not proposals or failures_allowed < 0:
            return state, []
        sent: dict[Ref, rollout.SentPatch] = {}
        refused: dict[Ref, Problem] = {}
        corrections: ReversePatches = {}
        moved: list[Ref] = []

        def send(ref: Ref) -> None:
            target = self.finder.targets[ref]
            if len(refused) > failures_allowed or (before := target.live) is None:
                return
            try:
                after = self._patch(target, before, proposals[ref], state.asked)
            except ApiError as error:
                if error.scope > Scope.TARGET:
                    raise
                refused[ref] = error
                return
            if after is None:
                moved.append(ref)
                return
            target.live = after
            sent[ref] = rollout.SentPatch(target.generation, self.seconds())
            # What the server allocates, such as a node port, differs from its dry run.
            if (edits := list(edits_between(visible_content(before), visible_content(after)))) != proposals[ref].edits:
                corrections[ref] = ReversePatch(identity_of(after), edits)

        undo = self.checkpoint(state)
        if undo.is_missing and state.has_written:
            self._face_lost_undo(state)
        if self._cede(proposals, refused):
            return rollout.with_writes(state, refused), [ref for ref in proposals if ref not in refused]
        undo.put(undo.state.adding(state.token, self.reverse_patches(proposals), state.leftovers))
        self.attempt.task.workers.map(send, proposals)
        undo.put(undo.state.adding(state.token, corrections))
        state = replace(state, has_written=state.has_written or (bool(sent) and not undo.is_missing))
        return rollout.with_writes(state, sent | refused), moved

    def _face_lost_undo(self, state: RolloutState) -> None:
        lost = "The Secret with the old values has been deleted, so what was patched before cannot be taken back."
        if any(entry.is_written for entry in state.entries.values()):
            remedy = "To go on regardless, edit the patches or start afresh."
            raise Invalid(f"{lost} The rollout stops here. {remedy}", reason="UndoLost")
        self.attempt.warn(lost)

    def _cede(self, refs: Iterable[Ref], refused: dict[Ref, Problem]) -> bool:
        """Pass our old values up to the layers that we are about to rise above. Say whether there were any."""
        ceded: dict[Ref, list[Edit]] = {}
        for target in (self.finder.targets[ref] for ref in refs if self.attempt.subject.name):
            if (live := target.live) and (earlier := self.undo.state.edits_on(live)):
                try:
                    patch, passed = cede(live, self._identity, earlier)
                except Buried as problem:
                    refused[target.ref] = problem
                    continue
                target.live = self.attempt.kube.patch(live, patch, bookkeeping=True, detail="layers") if patch else live
                ceded |= {target.ref: passed} if passed else {}
        self.undo.put(self.undo.state.without_edits(ceded))
        return bool(ceded or refused)

    def _patch(self, target: PatchTarget, live: Object, proposal: PatchProposal, asked: str) -> Object | None:
        """Send one patch. Return None if the target is no longer as the proposal found it."""
        attempt, tries_left = self.attempt, _TRIES
        body, holder = proposal.body, self._identity
        if attempt.subject.name:
            body = joined(body, lay_on(live, Layer(holder, asked), proposal.edits))
        else:
            attempt.subject.memo(PatchMemo).former_owners[target.ref] = owners_before(live, proposal.edits)
        if attempt.subject.name or attempt.task.options.wait:  # else nobody would release it
            body = joined(body, claim_for(target, proposal, holder, attempt.holder, real_now(), self.plan.soak))
        body, resize = split_resize(live, body) if proposal.type == "merge" else (body, None)
        while True:
            try:
                if resize and body:  # the marks go first, so that no resized pod is ever without them
                    only_marks = all("resources" in edit.path for edit in proposal.edits)
                    target.live = live = attempt.kube.patch(live, body, strict=True, bookkeeping=only_marks)
                    body = {}
                if resize:
                    return attempt.kube.patch(live, resize, subresource=RESIZE, strict=True, detail="resize")
                return attempt.kube.patch(live, body, proposal.type, strict=True)
            except (Conflict, NotFound) as error:
                current = read_again(attempt.kube, target)
                if current is None or has_moved(live, current):
                    return None
                if isinstance(error, NotFound) or not tries_left:
                    raise
                live, tries_left = current, tries_left - 1
