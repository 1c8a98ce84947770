"""What a pass knows, as plain values: policies, the one that governs a namespace, and what that namespace holds."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Literal

from .._base.errors import Invalid, Problem
from .._base.times import format_time
from .._kube.objects import Kind, Object
from .._kube.reach import Reach
from .._workloads.idled import is_marked_idled
from .._workloads.switches import SwitchedKind
from .._workloads.workload_kind import WorkloadKind
from .spec import SLEEP_INFO_KIND, IdleSpec, PolicyScope
from .state import TRIGGERS, IdlePhase, NamespaceNote, Sleep, SleepCause, has_markers, true_labels

Question = Literal[
    "traffic",
    "entrances",
    "services",
    "sizes",
    "autoscalers",
    "hpa refusals",
    "pods",
    "builds",
    "ingresses",
    "void claims",
    "solo pods",
    "sessions",
]


class Finding(StrEnum):
    """What one request counter shows of the window."""

    BUSY = "busy"
    """It rose within the window, or first appeared there."""
    STRADDLED = "straddled"
    """It is not what it was at the last scrape before the window."""
    UNSCRAPED = "unscraped"
    """The last scrape of its target failed."""
    UNREADABLE = "unreadable"
    """The user's own query gives NaN, or numbers that name no namespace."""
    STILL = "still"
    """It was scraped before the window, twice within it, and now. If it also rose, that is a finding of its own."""
    CURRENT = "current"
    SEEN = "seen"


@dataclass(frozen=True)
class TrafficReading:
    """What Prometheus knows about the requests of one namespace."""

    findings: frozenset[Finding] = frozenset()
    routes: frozenset[tuple[str, str]] = frozenset()
    """The Ingress and the host of each counter, each empty where it has no such label."""
    is_partial: bool = False
    is_live: bool = False
    """The liveness query vouches for the scraping."""
    has_any_counter: bool = True
    """Whether the controller counts requests now, for whichever namespace."""
    has_router_counters: bool = True


@dataclass(frozen=True, kw_only=True)
class IdlePolicy:
    """An IdlePolicy object, a manifest of one, or the options of a task."""

    namespace: str
    name: str
    title: str
    manifest: Object
    reach: Reach
    is_object: bool
    is_task: bool
    spec: IdleSpec
    """The defaults, where it has a fault."""
    scope: PolicyScope | None
    """None where not even that can be read."""
    fault: Invalid | None = None

    @property
    def is_sleep_info(self) -> bool:
        return self.manifest.get("kind") == SLEEP_INFO_KIND.kind

    @property
    def key(self) -> str:
        kind = f"{SLEEP_INFO_KIND.kind}/" if self.is_sleep_info else ""
        return f"{self.namespace}/{kind}{self.name}"


@dataclass(frozen=True, kw_only=True)
class PolicyAssignment:
    """A namespace with the policy that governs it."""

    namespace: Object
    policy: IdlePolicy | None
    is_covered: bool
    """False where the policy only says how trigger labels are served."""
    has_rules: bool
    """Whether it is covered, and by a policy without a fault."""
    overruled: Sequence[IdlePolicy]
    spec: IdleSpec
    reach: Reach
    is_ours: bool
    """Whether this run reconciles it. Others are only counted, for the status of a policy."""
    has_lost_its_policy: bool
    unreadable: Problem | None
    idles_cli: bool = False
    """Whether the CLI idler works here, which by Aergia's selectors it also does where there are no rules."""
    serves_requests: bool = True
    """False for the waker, which does not know whether the policy allows self-service."""

    @functools.cached_property
    def switched_kinds(self) -> dict[Kind, SwitchedKind]:
        return self.spec.switched_kinds(self.reach)

    @property
    def stands(self) -> bool:
        """Whether the policy says how things are to stay, as an object does. A task or a file asks anew each time."""
        return self.policy is not None and self.policy.is_object


@dataclass(frozen=True, eq=False)
class IdleWorkload:
    """A workload of any kind. It has a size, which changes together with its markers."""

    obj: Object
    kind: Kind
    row: WorkloadKind
    label: str
    """As ``Kind/name``."""
    size: int | None
    """None for an autoscaler that is not paused, and for a kind whose ``/scale`` has not been read."""
    sleep: Sleep | None
    """None also where somebody has since given it another size, so that its markers mean nothing."""

    @property
    def target(self) -> str | None:
        """The label of the workload that an autoscaler scales."""
        return self.row.scale_target(self.obj)

    @property
    def pair(self) -> str:
        """A label that is the same for an autoscaler and its target."""
        return self.target or self.label


class NotYetRead(Exception):
    """How a decision asks for what is read only when needed. It is made again once the answer is there."""

    def __init__(self, question: Question, about: Any = None) -> None:
        self.question = question
        self.about = about


@dataclass(frozen=True, kw_only=True)
class ObservedNamespace:
    """One namespace during one attempt: as it was read, with what has been written and noted since."""

    assignment: PolicyAssignment
    obj: Object
    now: datetime
    real_time: datetime
    marker_prefix: str
    note: NamespaceNote
    awake_until: str | None
    """The annotation. Like ``note``, it is as the next save will store it."""
    workloads: Sequence[IdleWorkload]
    paused: Sequence[IdleWorkload]
    """The workloads that are paused, and so not among the others."""
    unlisted: Sequence[Problem] = ()
    """Why kinds could not be listed. That stops a sleep, but not the waking of what could."""
    refusals: Sequence[Problem] = ()
    """The wakes that the server refused in the last plan."""
    sizes_before_pause: Mapping[str, int] = field(default_factory=dict)
    solos: Mapping[str, SleepCause] = field(default_factory=dict)
    """By ``pair``, what goes by a rule of its own and takes no part in the namespace's sleep or wake."""
    answers: Mapping[Question, Any] = field(default_factory=dict)

    @property
    def spec(self) -> IdleSpec:
        return self.assignment.spec

    @property
    def triggers(self) -> set[str]:
        return set(true_labels(self.obj, *TRIGGERS).values())

    @property
    def everything(self) -> list[IdleWorkload]:
        return [*self.workloads, *self.paused]

    @property
    def members(self) -> Sequence[IdleWorkload]:
        """The workloads that sleep and wake with the namespace."""
        return [each for each in self.workloads if each.pair not in self.solos] if self.solos else self.workloads

    @property
    def sleepers(self) -> list[IdleWorkload]:
        return [workload for workload in self.members if workload.sleep]

    @property
    def has_sleepers(self) -> bool:
        """Whether anything sleeps as a part of the namespace, paused or not."""
        return any(each.sleep and not each.sleep.is_solo for each in (*self.members, *self.paused))

    @property
    def is_waking(self) -> bool:
        return self.note.phase == IdlePhase.WAKING

    @property
    def was_woken_by_aergia(self) -> bool:
        """Whether its HTTP backend began a wake. That wakes one kind only, and removes its markers but not our note."""
        return any(each.size and has_markers(each.obj) and not is_marked_idled(each.obj) for each in self.members)

    def wake_has_taken(self, limit: timedelta) -> bool:
        return self.is_waking and (self.note.woke_at is None or self.now >= self.note.woke_at + limit)

    def answer(self, question: Question, about: Any = None) -> Any:
        """Return what was read for a question, which is asked once in an attempt, or raise NotYetRead."""
        if question not in self.answers:
            raise NotYetRead(question, about)
        return self.answers[question]

    def noting(self, **changes: Any) -> ObservedNamespace:
        if all(getattr(self.note, name) == value for name, value in changes.items()):
            return self  # as in every quiet pass, where copying would be much of the cost
        return replace(self, note=replace(self.note, **changes))

    def kept_awake_until(self, instant: datetime) -> ObservedNamespace:
        return replace(self, awake_until=format_time(min(instant, self.now + self.spec.max_awake)))
