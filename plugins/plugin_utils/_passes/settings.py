"""The variables of the role ``reconcile``, and the options that each module of a pass gets from them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ansible.utils.vars import merge_hash

from ...filter.connection_options import connection_options
from ...module_utils._base.errors import Invalid, shown, suggestion


@dataclass(frozen=True, repr=False)
class LoopSettings:
    """Each field is the role's variable of that name. Blank text, as an unanswered survey leaves it, is not given."""

    controllers: Any
    namespaces: Any
    name: Any
    src: Any
    prometheus: Any
    until: Any
    timeout: Any
    interval: Any
    shard: Any
    fail_on_error: bool
    options: Mapping[str, Any]
    module_options: Mapping[str, Any]
    metrics: Any
    heartbeat_url: Any
    webhook_url: Any
    webhook_namespace: Any
    cluster_name: Any
    trigger: Any
    sink_timeout: Any

    @classmethod
    def read(cls, given: Mapping[str, Any], declared: Mapping[str, Any]) -> LoopSettings:
        """Fill in the defaults of the role's argument spec."""
        defaults = {name.removeprefix("reconcile_"): option["default"] for name, option in declared.items()}
        for name in given.keys() - defaults.keys():
            raise Invalid(f"settings: {shown(name)} is not a variable of the role.{suggestion(name, defaults)}")
        return cls(**defaults | {name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        if self.src and self._selection:
            raise Invalid(
                "reconcile_src cannot be used with reconcile_namespaces or reconcile_name, "
                "which select objects in the cluster."
            )

    @property
    def _selection(self) -> dict[str, Any]:
        given = {"namespaces": self.namespaces, "name": self.name}
        return {key: value for key, value in given.items() if value not in ("", None)}

    @property
    def scope(self) -> dict[str, Any]:
        return {"src": self.src} if self.src else self._selection

    @property
    def of_all_modules(self) -> dict[str, Any]:
        source = {"src": self.src} if self.src else {"from_cluster": self._selection}
        shard = {"shard": self.shard} if self.shard else {}
        return _merged(source | shard | {"wait": False, "fail_on_error": self.fail_on_error}, self.options)

    def of_module(self, module: str, *, reads_metrics: bool) -> dict[str, Any]:
        server = {"url": self.prometheus} if isinstance(self.prometheus, str) else self.prometheus
        with_server = _merged(self.of_all_modules, {"prometheus": server} if self.prometheus and reads_metrics else {})
        return _merged(with_server, self.module_options.get(module) or {})

    def lists_everywhere(self, module: str, *, through: str) -> bool:
        """Whether a module lists all objects of its kind, on the cluster that the module ``through`` connects to."""
        own, other = (self.of_module(each, reads_metrics=False) for each in (module, through))
        return own.get("from_cluster") == {} and connection_options(own) == connection_options(other)


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    return dict(merge_hash(base, over))
