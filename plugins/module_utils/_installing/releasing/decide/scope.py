"""Where a release may act. Nothing in the cluster says which installation wrote a marker, so only rights can tell."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...._base.errors import listing
from ...._kube.names import GROUP
from ...._kube.objects import Object, dig, labels_of, name_of, namespace_of, title_of

SET_LABEL = f"{GROUP}/object-set"
WHOLE_CLUSTER = ""
"""In place of a namespace: for a binding all of them, and for an object none."""
USUAL_HOME = "kubeloop-system"


@dataclass(frozen=True)
class ReleaseArea:
    home: str
    """The namespace of the installation that is being removed."""
    named: Sequence[str] | None = None
    others: Mapping[str, str] = field(default_factory=dict)
    """For each namespace that another installation serves, the home of that."""

    def covers(self, namespace: str) -> bool:
        if namespace in self.others or WHOLE_CLUSTER in self.others:
            return False
        return self.named is None or namespace in self.named

    @property
    def is_everything(self) -> bool:
        return self.named is None and not self.others


def served_by_others(bindings: Iterable[Object], home: str) -> dict[str, str]:
    served: dict[str, str] = {}
    for binding in bindings:
        other = labels_of(binding).get(SET_LABEL, home)
        if other != home and dig(binding, "roleRef", "name") == f"kubeloop:{other}":
            served |= {namespace_of(binding): other, other: other}
    return served


def may_hold_ours(api_version: str) -> bool:
    """Events are read under their first name. The metrics APIs store nothing, and are the ones that are often down."""
    group = api_version.partition("/")[0]
    return group != "events.k8s.io" and not f".{group}".endswith(".metrics.k8s.io")


def is_a_home(namespace: Object) -> bool:
    return labels_of(namespace).get(SET_LABEL) == name_of(namespace)


def misspellings(area: ReleaseArea, namespaces: Mapping[str, Object]) -> Iterator[str]:
    if missing := [name for name in area.named or () if name not in namespaces]:
        yield f"No such namespace: {listing(missing)}. Check the name."


def scope_refusals(area: ReleaseArea, namespaces: Mapping[str, Object], *, has_work: bool) -> Iterator[str]:
    """Yield each reason for which nothing may be released."""
    if contested := sorted({area.others[each] for each in (WHOLE_CLUSTER, *(area.named or ())) if each in area.others}):
        yield (
            f"The installation in {listing(contested)} serves these namespaces too, and would undo a release. "
            "Check install_namespace and install_namespaces, or remove that installation first."
        )
    yield from misspellings(area, namespaces)
    is_known = area.home == USUAL_HOME or (area.home in namespaces and is_a_home(namespaces[area.home]))
    if has_work and area.named is None and not is_known:
        yield (
            f"install_namespace: nothing was installed in {area.home}, and the whole cluster would be released. "
            "Did you mean install_namespaces? For the whole cluster, leave install_namespace out."
        )


def crd_refusals(area: ReleaseArea, objects_outside: Sequence[Object]) -> Iterator[str]:
    """Yield what else would lose by a deletion of the CRDs."""
    if area.others:
        homes = listing(sorted(set(area.others.values())))
        yield f"install_remove_crds: the installation in {homes} needs the CRDs. Leave that setting out."
    elif objects_outside:
        yield (
            f"install_remove_crds also deletes {listing(sorted(map(title_of, objects_outside)))}, outside "
            "install_namespaces, and all that they own. Add their namespaces, or leave install_remove_crds out."
        )
