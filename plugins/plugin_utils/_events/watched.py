"""What the event source watches."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._analytics.spec import ANALYTICS
from ...module_utils._analytics.upstream import CRANE_ANALYTICS
from ...module_utils._cron.spec import CRON_ANYTHING
from ...module_utils._cron.upstream import EL_CARRO
from ...module_utils._idling.kube_green import SLEEP_INFO
from ...module_utils._idling.spec import IDLE_POLICY
from ...module_utils._idling.state import REQUEST_LABEL
from ...module_utils._kube.api import Resource
from ...module_utils._kube.objects import NAMESPACE
from ...module_utils._parameters.polardbx.spec import PARAMETER, TEMPLATE
from ...module_utils._parameters.spec import PARAMETER_SET, PARAMETER_TEMPLATE
from ...module_utils._patching.spec.options import EXPERIMENT, TRIAL, UPSTREAM_EXPERIMENT, UPSTREAM_TRIAL
from ...module_utils._receipts.state import RECEIPT_KIND, TICKET_LABEL
from ...module_utils._workloads.kinds import WORKLOAD_KINDS
from .noticing import Role
from .settings import SourceSettings

# A Recommendation is only ever a result, so it is not among them.
OURS = (ANALYTICS, CRON_ANYTHING, EXPERIMENT, IDLE_POLICY, PARAMETER_SET, PARAMETER_TEMPLATE, TRIAL)
UPSTREAM = (CRANE_ANALYTICS, EL_CARRO, PARAMETER, SLEEP_INFO, TEMPLATE, UPSTREAM_EXPERIMENT, UPSTREAM_TRIAL)


@dataclass(frozen=True)
class Watched:
    resource: Resource
    namespace: str | None = None
    name: str | None = None
    label: str = ""
    """Only the objects that have it."""


def watched_for_changes(settings: SourceSettings) -> list[tuple[Watched, Role]]:
    declared = [*OURS, *(each for each in UPSTREAM if each.kind.api_version in settings.upstream)]
    subjects = [Resource(each.kind, each.plural, True, frozenset()) for each in declared]
    workloads = [Resource(kind, row.plural, True, frozenset()) for kind, row in WORKLOAD_KINDS.items() if row.sleeps]
    scopes: list[str | None] = [*settings.namespaces] if settings.namespaces else [None]
    watched = []
    for scope in scopes:
        watched.append((Watched(Resource(NAMESPACE, "namespaces", False, frozenset()), name=scope), Role.NAMESPACE))
        watched += [(Watched(each, scope), Role.SUBJECT) for each in subjects]
        watched += [(Watched(each, scope, label=REQUEST_LABEL), Role.WORKLOAD) for each in workloads]
    return watched


def watched_for_receipts(settings: SourceSettings) -> list[Watched]:
    events = Resource(RECEIPT_KIND, "events", True, frozenset())
    homes = [] if settings.receipts is False else settings.homes_of_receipts
    return [Watched(events, home, label=TICKET_LABEL) for home in homes]
