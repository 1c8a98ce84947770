"""The options of the event source."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal

from ...module_utils._base import schema
from ...module_utils._base.errors import Invalid, InvalidField, shown
from ...module_utils._base.schema import Parsed, option, option_group
from ...module_utils._base.times import Duration
from ...module_utils._kube.connection_options import ConnectionOptions, with_environment
from ...module_utils._kube.names import NamespaceName, check_namespaces

_ADMIN_NAMESPACE = "kubeloop-system"
UpstreamApi = Literal[
    "analysis.crane.io/v1alpha1",
    "kube-green.com/v1alpha1",
    "optimize.stormforge.io/v1beta2",
    "oracle.db.anthosapis.com/v1alpha1",
    "polardbx.aliyun.com/v1",
]


def _namespaces(given: object) -> list[str]:
    names = given.split(",") if isinstance(given, str) else given
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise Invalid(f"{shown(given)} is neither a list of names nor comma-separated text. Put a number in quotes.")
    return check_namespaces(names)


@option_group
class SourceSettings(ConnectionOptions):
    namespaces: Annotated[list[str], Parsed(_namespaces, Any)] | None = option(
        "Watch only these namespaces, given as a list or as comma-separated text. A Role in each is then enough."
    )
    upstream: list[UpstreamApi] = option("Also watch the kinds of these API versions.", default=[])
    interval: Duration = option("The longest time without a pass.", default="5m")
    quiet_for: Duration = option("Changes are merged until there has been none for this long.", default="100ms")
    longest_delay: Duration = option("The longest time for which changes are merged.", default="2s")
    receipts: bool | None = option(
        "Whether each event is answered by M(kubeloop.core.pass_receipt). With V(true), the source sends nothing more "
        "until it has the answer. With V(false), it does not look for one, so it never learns a C(requeue_after). "
        "By default it waits for answers once one has come, and until one stays away."
    )
    receipt_namespace: NamespaceName | None = option(
        f"Where receipts are written. By default it is the first that exists of C({_ADMIN_NAMESPACE}) and C(default) "
        f"or, with O(namespaces), of those by name, with C({_ADMIN_NAMESPACE}) first."
    )
    receipt_timeout: Duration = option(
        "A pass that has sent no receipt by then is asked for again. The wait doubles each time, up to O(interval), "
        "and is at least twice as long as the last pass took.",
        default="1m",
    )

    def __post_init__(self) -> None:
        for name in ("interval", "receipt_timeout"):
            if getattr(self, name) < timedelta(seconds=1):
                raise InvalidField(name, "passes would follow each other without a pause. Use 1s or more.")

    @property
    def homes_of_receipts(self) -> list[str]:
        """Best first. There are several, since any may be missing or be deleted."""
        if self.receipt_namespace:
            return [self.receipt_namespace]
        return sorted(self.namespaces or [_ADMIN_NAMESPACE, "default"], key=lambda name: name != _ADMIN_NAMESPACE)


def read_settings(arguments: Mapping[str, Any], environment: Mapping[str, str]) -> SourceSettings:
    aliases = {alias: field.name for field in schema.fields(SourceSettings) for alias in field.option.aliases}
    given = {aliases.get(name, name): value for name, value in arguments.items()}
    return schema.parse(SourceSettings, with_environment(given, environment))
