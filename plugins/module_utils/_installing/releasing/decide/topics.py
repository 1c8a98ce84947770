"""The kinds of things that a removed runner leaves behind, and what is said about each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

from ...._base.errors import listing
from ...._kube.objects import Object, namespace_of, title_of

_RELEASE = "Run with install_release=true"
_MOST_NAMED = 10
_WAKE = "Wake them with idle_namespace and state: awake"
_UNSELECT = "Remove the node selector kubeloop.io/idled"


class Topic(Enum):
    """Each has a heading, a remedy, and the remedy for one that has outlasted a release, where it holds that up."""

    NAMESPACE_ASLEEP = "Asleep, or not yet awake", f"{_RELEASE} to wake them", _WAKE
    WORKLOAD_ASLEEP = "Workloads that are asleep", f"{_RELEASE} to wake them", _WAKE
    STRANDED = "Without pods, and not marked as asleep", _UNSELECT, _UNSELECT
    SWITCHED_OFF = "Switched off through their operators", f"{_RELEASE} to switch them on", f"{_WAKE}, and operators"
    DIVERTED = "Requests are sent to a waker that may be gone", f"{_RELEASE} to take that back", ""
    HOOKED = "Requests are sent to Aergia's backend", f"{_RELEASE} to take that back", _WAKE
    ROLLOUT = (
        "Rollouts that are neither proved nor taken back",
        f"{_RELEASE} to finish them or take them back",
        "Run again if their pods need more time. Or revert them with patch_apply, "
        "or delete the Trial or record to keep things as they are",
    )
    SEARCH = (
        "Trials of a search, whose experimental values are still in place",
        f"{_RELEASE} to take them back",
        "Revert them with patch_apply, or delete the Trial or record to keep the values",
    )
    DATABASE_SEARCH = (
        "Searches that have left experimental values in a database",
        "Run kubeloop.core.tune with their files to its end",
        "Run kubeloop.core.tune with their files to its end, or delete the record to keep the values",
    )
    DEFERRED = "Changes that have not reached their sleeping targets", "Apply them again once those are awake", ""
    PARAMETERS = (
        "Parameter changes and restarts that are pending",
        f"{_RELEASE} to finish those of objects, and run parameter_sync for the others",
        "Let parameter_sync finish them, with restart: rolling, or delete what is named here to keep mixed values",
    )
    OPERATOR_CHANGE = (
        "Parameters that an operator has yet to bring to its servers",
        "Run parameter_sync until it has seen them arrive",
        "Run parameter_sync, or check the servers and remove the annotation kubeloop.io/parameters",
    )
    CLAIM = "Claimed by a change that was not seen to its end", "Check that they are as you want them", ""
    DOUBTFUL_CLAIM = (
        "Claimed by a change that has not become ready",
        f"Look at their pods. {_RELEASE} to settle the change",
        "Put their pods right, or remove the annotation kubeloop.io/claim",
    )
    FOREIGN_CLAIM = (
        "Claimed by a change from outside the scope",
        "Let that change finish",
        "Add its namespace to install_namespaces, or remove the annotation kubeloop.io/claim",
    )
    CHAIN = "Backups whose proof has not finished", "They stay, but do not count on them", ""
    SCRATCH = "Scratch objects of proofs and searches", f"{_RELEASE} to delete them", ""
    UNREADABLE = (
        "State that is damaged, or from a later release",
        "Upgrade kubeloop.core, or restore it",
        "Upgrade kubeloop.core, restore the state, or remove it",
    )
    FORFEITED = (
        "install_remove_crds deletes these unfinished changes, and no later release can settle them",
        f"{_RELEASE} as well, or else put their targets right by hand",
        "",
    )
    COLLECTED = (
        "install_remove_crds makes the garbage collector delete",
        f"{_RELEASE} as well, which keeps the children of schedules",
        "",
    )

    def __init__(self, heading: str, remedy: str, way_out: str) -> None:
        self.heading, self.remedy, self.way_out = heading, remedy, way_out


@dataclass(frozen=True)
class LooseEnd:
    topic: Topic
    obj: Object
    needs_a_person: bool = False
    """No step of a release can settle it."""
    reaches: frozenset[str] = frozenset()
    """The namespaces of its targets."""

    @property
    def place(self) -> str:
        return place_of(self.obj)


def place_of(obj: Object) -> str:
    """Name the namespace with which an object is released. That is empty for a cluster-wide one."""
    return str(obj["metadata"]["name"]) if obj["kind"] == "Namespace" else namespace_of(obj)


def in_words(ends: Iterable[LooseEnd], *, after_release: bool = False) -> Iterator[str]:
    """Yield one text for each topic, so that no number of objects crowds another topic out."""
    titles: dict[Topic, set[str]] = {topic: set() for topic in Topic}
    for end in ends:
        titles[end.topic].add(title_of(end.obj))
    for topic, names in titles.items():
        if names:
            remedy = topic.way_out if after_release else topic.remedy
            yield f"{topic.heading}: {listing(sorted(names), most=_MOST_NAMED)}. {remedy}."
