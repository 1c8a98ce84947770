"""Whether a workload is asleep, as told by Aergia's markers and by our own note beside them."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from .._base.schema import Parsed
from .._kube.names import GROUP
from .._kube.objects import Kind, Object, annotations_of, labels_of
from .._kube.stored import ALWAYS_WRITTEN, Stored, in_annotation
from .kinds import workload_kind
from .switches import Switch, SwitchedKind
from .workload_kind import WorkloadKind, whole_number

READ_PREFIXES = ("idling.amazee.io/", "idling.lagoon.sh/")
SLEEP_ANNOTATION = f"{GROUP}/sleep"


def _read_level(level: object) -> int:
    return whole_number(level) or 0


@dataclass(frozen=True)
class SleepNote:
    """What Aergia's markers have no room for. A damaged field counts as absent, and the others still hold."""

    cause: Annotated[str, Parsed(str, Any)] = ""
    at: str | None = field(default=None, metadata=ALWAYS_WRITTEN)
    """The marker ``idled-at`` that it belongs to."""
    level: Annotated[int, Parsed(_read_level, Any)] = field(default=0, metadata=ALWAYS_WRITTEN)
    """The size that the workload was put to sleep at."""
    pods: Annotated[int | None, Parsed(whole_number, Any)] = None
    """How many pods a kind that is only on or off had."""
    wakes_to_zero: Annotated[bool, Parsed(lambda flag: flag is True, Any)] = False
    """A patch has made the saved size 0. From Aergia, 0 means that it is unknown."""
    had_watch: Annotated[bool, Parsed(lambda flag: flag is True, Any)] = False
    """The workload had the label ``watch`` before this sleep, so the wake leaves that."""
    switch: Switch | None = None
    """How it was put to sleep, where the table of kinds does not say."""


SLEEP_NOTE = Stored(
    SleepNote,
    in_annotation(SLEEP_ANNOTATION),
    damage_counts_as_absent=True,
    is_read_often=True,
    remedy="wake it and remove the annotation",
)


def marked_prefix(obj: Object) -> str | None:
    """Return the prefix under which the object is marked as idled, if it is."""
    labels, annotations = labels_of(obj), annotations_of(obj)
    for prefix in READ_PREFIXES:
        if labels.get(f"{prefix}idled", annotations.get(f"{prefix}idled")) == "true":
            return prefix
    return None


def is_marked_idled(obj: Object) -> bool:
    """Whether a workload, Ingress or Namespace carries the marker, which may be out of date."""
    return marked_prefix(obj) is not None


def sleep_note(workload: Object) -> SleepNote:
    """Return what we noted about this very sleep, or an empty note. Aergia leaves that of an earlier one behind."""
    note, prefix = SLEEP_NOTE.read(workload), marked_prefix(workload)
    return note if note and prefix and note.at == annotations_of(workload).get(f"{prefix}idled-at") else SleepNote()


def saved_size(workload: Object) -> int | None:
    """Return the size that its markers say to wake to, or None where they have no usable one."""
    annotations, prefixes = annotations_of(workload), (marked_prefix(workload), *READ_PREFIXES)
    size = whole_number(next(filter(None, (annotations.get(f"{each}unidle-replicas") for each in prefixes)), None))
    return size if size or sleep_note(workload).wakes_to_zero else None


def sleeping_kind(workload: Object) -> WorkloadKind:
    """Return the row by which a marked workload sleeps: that of its kind, or else the one that its note describes."""
    kind = workload_kind(workload)
    switch = None if kind.sleeps else sleep_note(workload).switch
    return SwitchedKind(Kind.of(workload), switch) if switch else kind


def is_idled(workload: Object) -> bool:
    """Whether it is asleep now, at zero or at a floor. A redeploy wakes a workload and leaves the marker behind."""
    if not is_marked_idled(workload):
        return False
    kind = sleeping_kind(workload)
    size = kind.size(workload)
    if size is None:
        # Only /scale tells the size of other kinds, so their marker has to do.
        return kind.scale_target(workload) is None
    return size == sleep_note(workload).level
