"""The options of status_info."""

from typing import Literal

from .._base.schema import option, option_group
from .._base.times import Duration, Instant
from .._kube.names import NamespaceName, NamespaceNames
from .._loop.options import TaskOptions

ApiGroup = Literal[
    "kubeloop.io",
    "analysis.crane.io",
    "kube-green.com",
    "optimize.stormforge.io",
    "oracle.db.anthosapis.com",
    "polardbx.aliyun.com",
]


@option_group
class StatusScope:
    namespaces: NamespaceNames | None = option("Look only at these namespaces. Without it, at the whole cluster.")
    exclude_groups: list[ApiGroup] | None = option(
        "API groups whose objects are not looked at, and so cannot be unknown. Name V(kubeloop.io) if you use no "
        "CRDs, or a project whose objects its own controller reconciles."
    )
    late_after: Duration = option(
        "How long work may be due before it counts as overdue. Make it longer than the gap between passes.",
        default="15m",
    )


@option_group
class StatusOptions(TaskOptions):
    admin_namespace: NamespaceName = option(
        "Where the role C(install) has put the runner, and where IdlePolicies for other namespaces live.",
        default="kubeloop-system",
    )
    now: Instant | None = option("Judge as if it were this RFC 3339 time, and no pass had run until then.")
    report: Literal["changes", "all"] = option(
        "V(all) lists the task itself in RV(reconciled). RV(status) is whole either way.", default="changes"
    )
    allow_future_now: bool = option("Reading uses up no slot.", default=True)
