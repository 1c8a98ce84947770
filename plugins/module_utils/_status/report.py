"""The status as one document of plain values. Its layout is public, and described in the manual."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from .._base.errors import listing
from .._base.times import format_time
from .._kube.names import GROUP
from .._kube.objects import Object
from .._overview.lookout import BlindSpot
from .._overview.standing import Health, StatusLine, StatusPart
from .decide.loop import LoopEvidence, loop_state

FORMAT = 1
_MOST_NEXT = 10
_LONGEST_MESSAGE = 2000
_SAVINGS = ("cores", "gib", "core_hours", "gib_hours")
_OF_THE_LOOP = {
    "alive": "The loop is alive.",
    "degraded": "Passes run, but fail or leave work undone.",
    "stalled": "The loop has stalled.",
    "unknown": "Nothing proves that the loop is alive.",
}


def status_document(
    lines: Sequence[StatusLine],
    evidence: Sequence[LoopEvidence],
    blind_spots: Collection[BlindSpot],
    now: datetime,
    namespaces: list[str] | None = None,
    excluded_groups: Collection[str] = (),
) -> Object:
    ranks = {each: rank for ranked in (StatusPart, Health) for rank, each in enumerate(ranked)}
    ordered = sorted(lines, key=lambda it: (ranks[it.part], ranks[it.standing.health], it.namespace, it.name, it.kind))
    subjects, state = [_subject(line) for line in ordered], loop_state(evidence)
    counted = Counter(line.standing.health for line in lines if line.part != StatusPart.ADVICE)
    in_trouble = counted[Health.FAILED] or counted[Health.OVERDUE] or state in ("degraded", "stalled")
    in_doubt = counted[Health.UNKNOWN] or blind_spots or state == "unknown"
    verdict = "trouble" if in_trouble else "unknown" if in_doubt else "well"
    tally = ", ".join(f"{counted[health]:,} {health}" for health in Health if counted[health])
    said = [
        f"{tally}." if tally else "No subject was found.",
        _OF_THE_LOOP[state],
        *(["Not everything could be read."] if blind_spots else ()),
    ]
    coming = sorted((each for each in subjects if each["next"]), key=lambda each: each["next"]["at"])
    coming = [each for each in coming if each["health"] != Health.OVERDUE]
    sleepers = [line.standing.details for line in lines if line.part == StatusPart.SLEEP]
    return {
        "format": FORMAT,
        "generated_at": format_time(now),
        "namespaces": namespaces,
        "excluded_groups": sorted(excluded_groups),
        "verdict": verdict,
        "message": " ".join(said),
        "counts": {health.value: counted[health] for health in Health},
        "loop": {"state": state, "evidence": [each._asdict() for each in evidence]},
        "unknown": list(_unknown(blind_spots)),
        "next": [{key: it[key] for key in ("kind", "namespace", "name")} | it["next"] for it in coming[:_MOST_NEXT]],
        "savings": {key: round(float(sum(each.get(key, 0) for each in sleepers)), 3) for key in _SAVINGS},
        "subjects": subjects,
    }


def unreadable_cluster(message: str, now: datetime) -> Object:
    """Return the status of a cluster that did not answer, to take the place of an earlier one that was green."""
    return status_document([], [], [BlindSpot(part, "error", message) for part in StatusPart], now)


def _subject(line: StatusLine) -> Object:
    standing, (kind, _, group) = line.standing, line.kind.partition(".")
    first, remedy = min(standing.due, default=None), standing.remedy
    if standing.health == Health.FAILED and not remedy:
        remedy = f"For more, look up {standing.reason} in the manual's page on troubleshooting."
    return {
        "part": line.part.value,
        "kind": kind,
        "group": group,
        "namespace": line.namespace,
        "name": line.name,
        "source": "record" if line.is_record else "object",
        "health": standing.health.value,
        "reason": standing.reason,
        "message": standing.message[:_LONGEST_MESSAGE],
        "remedy": remedy,
        "next": first and {"at": format_time(first.at), "action": first.action},
        "details": standing.details,
    }


def _unknown(blind_spots: Collection[BlindSpot]) -> Iterator[Object]:
    """Join those that have one remedy."""
    joined = defaultdict(list)
    for spot in blind_spots:
        joined[spot.cause, spot.what if spot.cause == "error" else "", bool(spot.namespace)].append(spot)
    for (cause, error, _), spots in sorted(joined.items()):
        kinds = listing(sorted({each.what for each in spots}), most=8)
        places = listing(sorted({each.namespace for each in spots}))
        messages = {
            "forbidden": f"You may not read {kinds} in {places}. Ask for get and list there, as the role view has."
            if places
            else f"You may not list {kinds} across the cluster. Name your namespaces, or ask for that right.",
            "not_installed": f"The cluster lacks CRDs of {GROUP}. Install them or, if you use none, exclude the group.",
            "no_namespace": f"No namespace is named {places}. Check the name.",
            "error": error,
        }
        parts = [part.value for part in StatusPart if any(each.part == part for each in spots)]
        yield {"cause": cause, "parts": parts, "message": messages[cause]}
