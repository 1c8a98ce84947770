"""How an Analytics stands between passes, and the advice that it has left."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from .._base.errors import listing
from .._kube.objects import Kind, dig, labels_of, name_of, namespace_of, uid_of
from .._overview.lookout import Lookout
from .._overview.standing import DueWork, Health, Sighting, StatusLine, StatusPart, SubjectStanding, time_shown
from .._overview.writes import last_written_by_us
from .advice import target_of
from .decide.rounds import next_round_at
from .spec import RECOMMENDATION
from .state import PROGRESS, ROUND_NOTE, RoundProgress


def standing_of(seen: Sighting) -> SubjectStanding:
    progress, spec = PROGRESS.read(seen.status) or RoundProgress(), seen.read_spec()
    note = ROUND_NOTE.read(seen.holder) if seen.has_upstream_status else None
    opened = (note or progress).round
    next_at = next_round_at(progress, spec.completion_strategy.period) if spec else None
    counts = {outcome: dig(seen.status, "targets", outcome) for outcome in ("advised", "skipped", "failed")}
    counts = {outcome: count if isinstance(count, int) else None for outcome, count in counts.items()}
    details = {"last_round": time_shown(progress.last_update_time), "next_round": time_shown(next_at), **counts}
    if opened and (opened.retry or counts["failed"]):
        message = f"Its round has failed{f' in {listing(opened.retry)}' if opened.retry else ''}."
        return SubjectStanding(Health.FAILED, "Failed", message, "Run it again: the task says why.", details=details)
    if opened:
        due = [DueWork(last_written_by_us(seen.holder) or seen.now, "finish its round")]
        return SubjectStanding(Health.WAITING, "Pending", "A round is open.", due=due, details=details)
    due = [DueWork(next_at, "begin a round")] if next_at else []
    return SubjectStanding(Health.WELL, "RoundFinished", "", due=due, details=details)


def advice_lines(lookout: Lookout, analytics: Sequence[Sighting]) -> Iterator[StatusLine]:
    """Tell of each Recommendation that asks for a change. A kind is listed only if an Analytics could own some."""
    owners = defaultdict(set)
    for seen in analytics:
        owners[Kind(seen.managed.kind.api_version, RECOMMENDATION.kind.kind)].add(uid_of(seen.holder))
    for kind, uids in sorted(owners.items()):
        for found in lookout.select(StatusPart.ADVICE, kind):
            if labels_of(found).get(f"{kind.group}/analytics-uid") in uids and dig(found, "status", "action") != "None":
                target, message = target_of(found.get("spec")), str(dig(found, "status", "description", default=""))
                details = {
                    "type": str(dig(found, "spec", "type")),
                    "target": {"kind": target.kind, "namespace": target.namespace, "name": target.name},
                }
                yield StatusLine(
                    part=StatusPart.ADVICE,
                    holder=found,
                    kind=kind.qualified,
                    namespace=namespace_of(found),
                    name=name_of(found),
                    standing=SubjectStanding(Health.WELL, "RecommendationReady", message, details=details),
                )
