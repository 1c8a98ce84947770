"""Which subjects a run looks at. Runs of different scopes must not speak for one another."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlencode

from ...module_utils._kube.names import API_VERSION, shortened
from ...module_utils._loop.options import Shard
from .._roles.settings import as_list

_EVERYTHING = "all"
_LONGEST_LABEL = 200


@dataclass(frozen=True)
class RunScope:
    source: str = ""
    """What was read, unless it is all objects of our kinds: a path, another API version or selectors."""
    shard: str = ""
    name: str = ""
    namespaces: tuple[str, ...] = ()

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> RunScope:
        chosen = found if isinstance(found := arguments.get("from_cluster"), dict) else {}
        version, selectors = chosen.get("api_version"), as_list(chosen.get("label_selectors"))
        source = [arguments.get("src"), version != API_VERSION and version, *sorted(selectors)]
        return cls(
            source=",".join(map(str, filter(None, source))),
            shard=str(arguments.get("shard") or "").strip(),
            name=str(chosen.get("name") or ""),
            namespaces=tuple(sorted(set(as_list(chosen.get("namespaces"))))),
        )

    @classmethod
    def from_label(cls, label: str) -> RunScope:
        parts = dict(parse_qsl(label))
        namespaces = tuple(as_list(parts.get("namespaces")))
        return cls(parts.get("source", ""), parts.get("shard", ""), parts.get("name", ""), namespaces)

    @property
    def label(self) -> str:
        """Such as ``shard=1/2&namespaces=shop,web``. One that is cut ends in a hash, which is no namespace."""
        parts = vars(self) | {"namespaces": ",".join(self.namespaces)}
        text = urlencode({key: value for key, value in parts.items() if value}, safe=",/")
        return shortened(text, _LONGEST_LABEL) or _EVERYTHING

    def covers(self, other: RunScope) -> bool:
        """Whether this run, with its other shards, looks at all that the other does."""
        has_namespaces = not self.namespaces or set() < set(other.namespaces) <= set(self.namespaces)
        is_wider = self.source == other.source and self.name in ("", other.name) and has_namespaces
        return is_wider or self.label == other.label

    def takes_over(self, other: RunScope) -> bool:
        """Whether this run makes the other needless. One shard does not stand in for another of as many."""
        is_other_shard = self.shard != other.shard and self.shard.partition("/")[2] == other.shard.partition("/")[2]
        return self.covers(other) and not is_other_shard

    def would_list(self, controller: str, namespace: str, name: str) -> bool:
        """Whether a subject of this source must be in the result, if it is still there."""
        home = namespace or name
        shared_by = ("", home) if controller == "idle_namespace" else (namespace, name)
        return (
            (not self.name or (self.name == name and bool(namespace)))
            and (not self.namespaces or home in self.namespaces)
            and (not self.shard or Shard.parse(self.shard).holds(*shared_by))
        )
