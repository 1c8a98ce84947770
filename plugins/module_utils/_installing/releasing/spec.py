"""The options of release_info and release_sweep."""

from __future__ import annotations

from ..._base.schema import option, option_group
from ..._kube.names import NamespaceNames


@option_group
class ReleaseScope:
    namespaces: NamespaceNames | None = option(
        "Only these namespaces. Without it, the whole cluster but for what another installation serves."
    )
    removes_crds: bool = option(
        "Whether the CRDs are to be deleted next. That is refused while anything outside the scope needs them.",
        default=False,
    )


@option_group
class ReleaseQuestion(ReleaseScope):
    warn: bool = option("Whether to warn of all that is left, each kind of thing with its remedy.", default=True)


@option_group
class ReleaseOrder(ReleaseScope):
    restart_pods: bool = option(
        "Also take the marks of C(restart_consumers) off pod templates, which replaces the pods.", default=False
    )
