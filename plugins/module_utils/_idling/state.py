"""What is stored, and the patches that store it: on the Namespace and on each workload."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from .._base import schema
from .._base.errors import Invalid, listing
from .._base.schema import Parsed
from .._base.times import format_time, time_or_none
from .._kube.field_managers import FIELD_MANAGER
from .._kube.names import GROUP
from .._kube.objects import Kind, Object, annotations_of, labels_of
from .._kube.stored import ALWAYS_WRITTEN, Stored, in_annotation
from .._layers.owners import managers_of
from .._workloads import idled
from .._workloads.switches import Switch
from .._workloads.workload_kind import WorkloadKind
from .savings import SleepSavings
from .switch_kinds import SwitchKind

AWAKE_UNTIL = f"{GROUP}/awake-until"
NOTE_ANNOTATION = f"{GROUP}/idling"
PROBLEM_ANNOTATION = f"{GROUP}/idling-problem"
STATUS_ANNOTATION = f"{GROUP}/idling-status"
REQUEST_LABEL = f"{GROUP}/request"
FORCE_SCALED, FORCE_IDLED, UNIDLE = TRIGGERS = "force-scaled", "force-idled", "unidle"
_MOST_KINDS = 100
_MOST_AWAITED = 500


def under_each_prefix(*names: str) -> list[str]:
    return [prefix + name for name in names for prefix in idled.READ_PREFIXES]


def metadata_patch(obj: Object, labels: Mapping[str, str | None], annotations: Mapping[str, str | None]) -> Object:
    """Return a merge patch of what differs, which is empty if nothing does."""
    sections = ("labels", labels, labels_of(obj)), ("annotations", annotations, annotations_of(obj))
    differing = {
        section: changes
        for section, wanted, present in sections
        if (changes := {key: value for key, value in wanted.items() if present.get(key) != value})
    }
    return {"metadata": differing} if differing else {}


class IdlePhase(StrEnum):
    AWAKE = "awake"
    ASLEEP = "asleep"
    WAKING = "waking"


def _read_phase(text: object) -> IdlePhase:
    return next((phase for phase in IdlePhase if phase == text), IdlePhase.AWAKE)


def _read_kinds(texts: object) -> frozenset[Kind]:
    parts = (str(text).rpartition("/") for text in (texts[:_MOST_KINDS] if isinstance(texts, list) else ()))
    return frozenset(Kind(api_version, kind) for api_version, slash, kind in parts)


def _write_kinds(kinds: frozenset[Kind]) -> list[str]:
    return sorted(f"{kind.api_version}/{kind.kind}" for kind in kinds)


def _read_labels(texts: object) -> frozenset[str]:
    return frozenset(map(str, texts)) if isinstance(texts, list) else frozenset()


def _unless_damaged(model: type) -> Callable[[object], Any]:
    def read(written: object) -> Any:
        with contextlib.suppress(Invalid):
            return schema.parse(model, written, camel=True, strict=False)
        return None

    return read


def _read_described(items: object) -> tuple[SwitchKind, ...]:
    return tuple(filter(None, map(_unless_damaged(SwitchKind), items[:_MOST_KINDS] if isinstance(items, list) else ())))


@dataclass(frozen=True)
class NamespaceNote:
    """How far a sleep or a wake has got. A damaged field counts as absent, and the others still hold.

    Sizes are never here. With this lost, every workload that has its own switch still wakes exactly.
    """

    phase: Annotated[IdlePhase, Parsed(_read_phase, Any)] = field(default=IdlePhase.AWAKE, metadata=ALWAYS_WRITTEN)
    woke_at: Annotated[datetime | None, Parsed(time_or_none, Any, format_time)] = None
    """When the last wake began, or its last stage if that came late."""
    woke_for: Annotated[str, Parsed(lambda reason: str(reason)[:40], Any)] = ""
    """The reason of that wake."""
    policy: Annotated[str, Parsed(str, Any)] = ""
    """The IdlePolicy object that keeps it asleep, as namespace/name."""
    kinds: Annotated[frozenset[Kind], Parsed(_read_kinds, Any, _write_kinds)] = frozenset()
    """The kinds that may be asleep and that not every pass lists, so that any task can wake them."""
    granted: Annotated[datetime | None, Parsed(time_or_none, Any, format_time)] = None
    """The last ``awake_until`` that was granted, so that a capped one is not granted again and again."""
    awaited: Annotated[frozenset[str], Parsed(_read_labels, Any, sorted)] = frozenset()
    """The workloads that the wake under way has to see ready, each as ``Kind/name``. None named means all."""
    switched: Annotated[frozenset[Kind], Parsed(_read_kinds, Any, _write_kinds)] = frozenset()
    """As ``kinds``, for those that sleep by a switch."""
    switch_kinds: Annotated[tuple[SwitchKind, ...], Parsed(_read_described, Any)] = ()
    """Those of them that the spec described."""
    solos: Annotated[frozenset[str], Parsed(_read_labels, Any, sorted)] = frozenset()
    """The workloads that sleep on their own, whatever the phase."""
    asleep_for: Annotated[str, Parsed(str, Any)] = ""
    """The reason of the sleep. Like ``asleep_until`` it is for people, and no decision reads it."""
    asleep_until: Annotated[datetime | None, Parsed(time_or_none, Any, format_time)] = None
    savings: Annotated[SleepSavings | None, Parsed(_unless_damaged(SleepSavings), Any)] = None
    taken_over: Annotated[frozenset[str], Parsed(_read_labels, Any, sorted)] = frozenset()
    """The sleeps of kube-green that were adopted, so that their counts are used only once."""
    no_self_service: Annotated[bool, Parsed(lambda flag: flag is True, Any)] = False
    """Its rules refuse the label ``request``. This tells the runs that do not have them."""

    def without_sleepers(self) -> "NamespaceNote":
        return replace(self, policy="", kinds=frozenset(), switched=frozenset(), switch_kinds=())

    def in_words(self) -> str | None:
        """Say why the namespace sleeps and until when, for those who never see the result of a pass."""
        said = ["Waking."] if self.phase == IdlePhase.WAKING else []
        if self.phase == IdlePhase.ASLEEP and self.asleep_for in _CAUSES:
            until = f" until {format_time(self.asleep_until)}" if self.asleep_until else ""
            said.append(f"Asleep{until}, because {WHY_ASLEEP[_CAUSES[self.asleep_for]]}.")
        if self.solos:
            said.append(f"Asleep on their own: {listing(sorted(self.solos))}.")
        return " ".join(said) or None

    def awaiting(self, labels: Iterable[str]) -> "NamespaceNote":
        awaits_all = self.phase == IdlePhase.WAKING and not self.awaited
        awaited = self.awaited.union(labels)
        return replace(self, awaited=frozenset() if awaits_all or len(awaited) > _MOST_AWAITED else awaited)


NAMESPACE_NOTE = Stored(NamespaceNote, in_annotation(NOTE_ANNOTATION), damage_counts_as_absent=True, is_read_often=True)


def true_labels(obj: Object, *names: str) -> dict[str, str]:
    """Map each of Aergia's labels of these names that is "true" on the object to its name without the prefix."""
    labels = labels_of(obj)
    return {key: name for name in names for key in under_each_prefix(name) if labels.get(key) == "true"}


class SleepCause(StrEnum):
    """Why a workload sleeps, shown as the reason in results. Of two at one instant, the later here prevails."""

    NO_SESSION = "NoSession"
    OWN_SCHEDULE = "OwnSchedule"
    AERGIA = "IdledByAergia"
    QUIET = "Quiet"
    DOWNTIME = "Downtime"
    POLICY_STATE = "PolicyState"
    FORCE_IDLED = "ForceIdled"
    FORCE_SCALED = "ForceScaled"


SOLO_CAUSES = (SleepCause.NO_SESSION, SleepCause.OWN_SCHEDULE)
"""A workload that sleeps for one of these does so on its own, and its namespace still counts as awake."""
FORCED_CAUSES = (SleepCause.POLICY_STATE, SleepCause.FORCE_IDLED, SleepCause.FORCE_SCALED)
WHY_ASLEEP = {
    SleepCause.NO_SESSION: "nobody had a shell in it",
    SleepCause.OWN_SCHEDULE: "a workload's own schedule said so",
    SleepCause.AERGIA: "Aergia idled it",
    SleepCause.QUIET: "it has had no requests",
    SleepCause.DOWNTIME: "the schedule says so",
    SleepCause.POLICY_STATE: "its policy has the state idled",
    SleepCause.FORCE_IDLED: "somebody asked for that",
    SleepCause.FORCE_SCALED: "it was force-scaled, which only the state awake or the unidle label ends",
}
_CAUSES = {cause.value: cause for cause in SleepCause}
_FORCE_LABELS = {SleepCause.FORCE_SCALED: FORCE_SCALED, SleepCause.FORCE_IDLED: FORCE_IDLED}
_NO_LABELS = dict.fromkeys(under_each_prefix("idled", *_FORCE_LABELS.values()))
_NO_ANNOTATIONS = dict.fromkeys([idled.SLEEP_ANNOTATION, *under_each_prefix("idled", "idled-at", "unidle-replicas")])


@dataclass(frozen=True)
class Sleep:
    """What the markers on a workload say: why it sleeps, and how to wake it."""

    cause: SleepCause
    since: datetime | None
    level: int = 0
    saved: int | None = None
    """The size to wake to. An autoscaler that was not paused has none."""
    pods: int | None = None
    """How many pods a kind that is only on or off had."""
    switch: Switch | None = None

    @property
    def is_solo(self) -> bool:
        return self.cause in SOLO_CAUSES

    @property
    def waking_size(self) -> int:
        return max(1, self.level) if self.saved is None else self.saved


def prevailing(sleeps: Iterable[Sleep]) -> Sleep | None:
    """Pick the sleep that speaks for a namespace: a force-scaled one, or else the one that began last."""

    def weight(sleep: Sleep) -> tuple[bool, float, int]:
        when = sleep.since.timestamp() if sleep.since else float("-inf")
        return sleep.cause == SleepCause.FORCE_SCALED, when, list(SleepCause).index(sleep.cause)

    return max(sleeps, key=weight, default=None)


def switch_of(row: WorkloadKind) -> tuple[str, ...]:
    """Return the field that a sleep takes from its owner. The server knows a node selector only as a whole."""
    path, rest = list[str](), row.resized(0)
    while isinstance(rest, dict) and "nodeSelector" not in path:
        ((key, rest),) = rest.items()
        path.append(key)
    return tuple(path)


def has_markers(obj: Object) -> bool:
    return idled.SLEEP_ANNOTATION in annotations_of(obj) or idled.is_marked_idled(obj)


def read_sleep(obj: Object) -> Sleep | None:
    """Read the markers of a workload. A note of a newer format is refused even where they are stale."""
    prefix, note, annotations = idled.marked_prefix(obj), idled.sleep_note(obj), annotations_of(obj)
    if prefix is None:
        return None
    forced = (cause for cause, label in _FORCE_LABELS.items() if labels_of(obj).get(f"{prefix}{label}") == "true")
    cause = next(forced, None) or _CAUSES.get(note.cause, SleepCause.AERGIA)
    since = time_or_none(annotations.get(f"{prefix}idled-at"))
    return Sleep(cause, since, note.level, idled.saved_size(obj), note.pods, note.switch)


def marking(obj: Object, sleep: Sleep, prefix: str) -> Object:
    """Return a patch that rewrites every marker, so that none survives from an earlier sleep."""
    at = format_time(sleep.since) if sleep.since else None
    labels = {prefix + name: "true" for name in ("watch", "idled", _FORCE_LABELS.get(sleep.cause)) if name}
    note = idled.SleepNote(
        sleep.cause, at, sleep.level, sleep.pods, sleep.saved == 0, _has_others_watch(obj), sleep.switch
    )
    annotations = {
        idled.SLEEP_ANNOTATION: idled.SLEEP_NOTE.encode(note),
        f"{prefix}idled-at": at,
        f"{prefix}unidle-replicas": None if sleep.saved is None else str(sleep.saved),
    }
    return metadata_patch(obj, _NO_LABELS | labels, _NO_ANNOTATIONS | annotations)


def unmarking(obj: Object) -> Object:
    """Return a patch that removes the markers."""
    watch = {} if _has_others_watch(obj) else dict.fromkeys(true_labels(obj, "watch"))
    return metadata_patch(obj, _NO_LABELS | watch, _NO_ANNOTATIONS)


def _has_others_watch(obj: Object) -> bool:
    """Whether the label ``watch``, by which Aergia's backend finds sleepers, came from anything but our last sleep."""
    if idled.SLEEP_ANNOTATION in annotations_of(obj):
        # The first release did not note it, but took the label from no manager that had it.
        managers = {each for key in true_labels(obj, "watch") for each in managers_of(obj, ("metadata", "labels", key))}
        is_only_theirs = bool(managers) and FIELD_MANAGER not in managers
        return (idled.SLEEP_NOTE.read(obj) or idled.SleepNote()).had_watch or is_only_theirs
    return bool(true_labels(obj, "watch"))
