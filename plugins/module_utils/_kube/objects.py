"""Kubernetes objects are plain dictionaries. These are the few things that everybody asks of one."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from .names import CLAIM_ANNOTATION, CLAIM_LABEL, LAYERS_ANNOTATION, OWNERS_ANNOTATION

Object = dict[str, Any]
PatchType = Literal["merge", "strategic", "json"]


@dataclass(frozen=True, order=True)
class Kind:
    api_version: str
    kind: str

    @classmethod
    def of(cls, obj: Object) -> Kind:
        return cls(obj["apiVersion"], obj["kind"])

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def qualified(self) -> str:
        """The name that is the same in every version, such as Deployment.apps."""
        return f"{self.kind}.{self.group}" if self.group else self.kind


CONFIG_MAP = Kind("v1", "ConfigMap")
EVENT = Kind("v1", "Event")
INGRESS = Kind("networking.k8s.io/v1", "Ingress")
NAMESPACE = Kind("v1", "Namespace")
POD = Kind("v1", "Pod")
SECRET = Kind("v1", "Secret")
SERVICE = Kind("v1", "Service")


def dig(value: Any, *path: str, default: Any = None) -> Any:
    """Follow keys into nested mappings; anything absent, null or not a mapping on the way gives the default."""
    for key in path:
        if not isinstance(value, dict):
            return default
        value = value.get(key)
    return default if value is None else value


def name_of(obj: Object) -> str:
    return obj["metadata"].get("name") or ""


def namespace_of(obj: Object) -> str:
    return obj["metadata"].get("namespace") or ""


def uid_of(obj: Object) -> str:
    return obj["metadata"].get("uid") or ""


def labels_of(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def is_terminating(obj: Object) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def controller_of(obj: Object) -> Object | None:
    """Return the owner reference of whatever manages this object."""
    return next((owner for owner in obj["metadata"].get("ownerReferences") or () if owner.get("controller")), None)


def owner_reference(obj: Object) -> Object:
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": name_of(obj), "uid": uid_of(obj)}


def title(kind: str, namespace: str | None, name: str) -> str:
    return f"{kind} {namespace}/{name}" if namespace and name else f"{kind} {name or namespace or ''}".strip()


def title_of(obj: Object) -> str:
    return title(obj["kind"], namespace_of(obj), name_of(obj))


def content_of(obj: Object) -> Object:
    """Return what a user can change: comparing this for a live object and a dry run tells whether a patch matters."""
    bookkeeping = ("resourceVersion", "generation", "managedFields")
    metadata = {key: value for key, value in obj["metadata"].items() if key not in bookkeeping}
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}


def merged(base: Any, patch: Any) -> Any:
    """Apply a JSON merge patch (RFC 7386) without changing either argument."""
    if not isinstance(patch, dict):
        return patch
    result = dict(base) if isinstance(base, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def joined(*patches: Object | None) -> Object:
    """Join merge patches, of which the later prevails. Unlike applying one to the other, this keeps the nulls."""
    result: Object = {}
    for key, value in (pair for patch in patches for pair in (patch or {}).items()):
        both_are_mappings = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = joined(result[key], value) if both_are_mappings else value
    return result


def without_marks(obj: Object, keys: Collection[str]) -> Object:
    """Return the object without these labels and annotations, and without a section that is then empty."""
    metadata = dict(obj["metadata"])
    for section in ("labels", "annotations"):
        if kept := {key: value for key, value in (metadata.pop(section, None) or {}).items() if key not in keys}:
            metadata[section] = kept
    return obj | {"metadata": metadata}


def without_bookkeeping(obj: Object) -> Object:
    """Return the content without our claim and our notes, which travel with a change and are no part of it."""
    return without_marks(content_of(obj), (CLAIM_ANNOTATION, CLAIM_LABEL, LAYERS_ANNOTATION, OWNERS_ANNOTATION))
