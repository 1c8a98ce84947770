"""A finished pass, as the sinks are handed it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._base.libraries import MissingLibrary
from ...module_utils._kube.connection_options import ConnectionOptions
from ...module_utils._kube.errors import Unauthorized, Unreachable
from .scopes import RunScope

Entry = Mapping[str, Any]
_END_THE_TASK = (Unreachable.reason, Unauthorized.reason, MissingLibrary.reason)


@dataclass(frozen=True)
class ModuleRun:
    controller: str
    scope: RunScope
    result: Mapping[str, Any]
    """As with ``report: census`` or ``report: all``."""

    @property
    def entries(self) -> Sequence[Entry]:
        return self.result.get("census") or self.result.get("reconciled") or ()

    @property
    def breakdown(self) -> Entry | None:
        """Why the module did not get through its subjects. That some of them have failed is no breakdown."""
        if "summary" not in self.result:
            message = self.result.get("msg") or "It gave no result."
            return {"reason": self.result.get("reason") or "Failed", "message": message}
        return next((entry for entry in self.entries if entry["reason"] in _END_THE_TASK), None)


@dataclass(frozen=True)
class FinishedPass:
    host: str
    """Of the inventory."""
    began: float
    ended: float
    runs: Sequence[ModuleRun]
    connection: ConnectionOptions | None = field(repr=False)
    """None where the modules have run on another host or as another user, or their options are wrong."""
    record_namespace: str
    """That of the records, if they have one, or else the admin namespace."""
