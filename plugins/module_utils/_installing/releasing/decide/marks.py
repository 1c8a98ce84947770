"""What of an object is ours, and the patch that takes it off."""

from __future__ import annotations

import re
from collections.abc import Container

from ...._kube.field_managers import FIELD_MANAGER, SLEEP_MANAGER, managed_fields
from ...._kube.names import GROUP
from ...._kube.objects import (
    CONFIG_MAP,
    EVENT,
    NAMESPACE,
    SECRET,
    Kind,
    Object,
    annotations_of,
    controller_of,
    dig,
    joined,
    labels_of,
    name_of,
)
from ...._layers.owners import managers_of
from ...._workloads.idled import READ_PREFIXES, SLEEP_ANNOTATION, is_marked_idled
from ...._workloads.kinds import REPLICA_SET, workload_kind
from .scope import SET_LABEL, is_a_home

_REVISION = Kind("apps/v1", "ControllerRevision")
RECORD, PARENT, STEP, PROOF, SEARCH = (f"{GROUP}/{key}" for key in ("record", "parent-uid", "step", "proof", "search"))

_OURS = re.compile(
    r"oom\.kubeloop\.io/.+|kubeloop\.io/(claim|claimed|layers|owners|last-trial|patched-.+|state|search|cron-state"
    r"|sleep|idling|idling-status|idling-problem|waker|idle-hook|round|rightsize-rolled-back|parameters|parameter-work)"
)
_AERGIAS = {prefix + name for prefix in READ_PREFIXES for name in ("idled", "idled-at", "unidle-replicas", "watch")}
_AWAKE_UNTIL = f"{GROUP}/awake-until"
_RESTART_MARKS = (f"{GROUP}/configmap-", f"{GROUP}/secret-")
_FILE_HEADER = "# Written by kubeloop.core.parameter_sync for "
_FILE_MARKS = re.compile(rf"(?m)^({re.escape(_FILE_HEADER)}|kubeloop\.set_).*\n")
_SCHEDULE_RECORD = "kubeloop-cronanything-"
_MANAGERS = (FIELD_MANAGER, SLEEP_MANAGER)


def is_record(obj: Object) -> bool:
    return Kind.of(obj) == CONFIG_MAP and RECORD in labels_of(obj) and name_of(obj).startswith("kubeloop-")


def is_waker_slice(obj: Object) -> bool:
    return labels_of(obj).get("endpointslice.kubernetes.io/managed-by") == f"waker.{GROUP}"


def is_copy(obj: Object) -> bool:
    """Whether it is a revision, into which Kubernetes has copied the annotations of its workload."""
    return Kind.of(obj) in (REPLICA_SET, _REVISION) and controller_of(obj) is not None


def selects_no_node(holder: Object) -> bool:
    return dig(holder, "spec", "template", "spec", "nodeSelector", f"{GROUP}/idled") is not None


def is_disposable(obj: Object) -> bool:
    """Whether we made it for our own use. A label alone does not say so, since operators hand labels down."""
    kind, labels = Kind.of(obj), labels_of(obj)
    if kind == _REVISION:  # a rollback to it would put the DaemonSet to sleep for good
        return selects_no_node(obj.get("data") or {})
    if kind == EVENT:
        return str(dig(obj, "source", "component")).startswith("kubeloop.core.")
    is_scratch = _is_written_by_us(obj) and not labels.keys().isdisjoint((STEP, SEARCH, f"{GROUP}/analytics-uid"))
    return is_scratch or is_record(obj) or is_waker_slice(obj) or (kind == SECRET and obj["type"] == f"{GROUP}/undo")


def owners_of_ours(obj: Object, disposable: Container[str] = ()) -> list[Object]:
    """Return its references to objects of our kinds, and to those with these UIDs."""
    owners = obj["metadata"].get("ownerReferences") or ()
    return [each for each in owners if each["apiVersion"].startswith(f"{GROUP}/") or each["uid"] in disposable]


def restart_marks(obj: Object) -> list[str]:
    row = workload_kind(obj)
    annotations = dig(obj, *row.template_path, "metadata", "annotations", default={}) if row.rolls_out else {}
    return [key for key in annotations if key.startswith(_RESTART_MARKS)]


def releasing(obj: Object, disposable: Container[str], *, restarts_pods: bool) -> Object | None:
    """Return the patch that leaves nothing of ours on an object that stays, or None if there is nothing."""
    if SET_LABEL in labels_of(obj) and not (Kind.of(obj) == NAMESPACE and is_a_home(obj)):
        return None  # a CRD, or a member of some other set
    parts = _unmarking(obj), _orphaning(obj, disposable), _plain_files(obj), _disowning(obj)
    return joined(*parts, _without_restart_marks(obj) if restarts_pods else None) or None


def _is_written_by_us(obj: Object) -> bool:
    return any(entry.get("manager") in _MANAGERS for entry in obj["metadata"].get("managedFields") or ())


def _unmarking(obj: Object) -> Object:
    def is_ours(section: str, key: str) -> bool:
        if key in _AERGIAS and is_copy(obj):
            return section == "annotations" and SLEEP_ANNOTATION in annotations_of(obj)
        if key == _AWAKE_UNTIL or (key in _AERGIAS and not is_marked_idled(obj)):  # which others write too
            return managers_of(obj, ("metadata", section, key)) == {FIELD_MANAGER}
        return bool(_OURS.fullmatch(key)) or key == SET_LABEL

    sections = {"labels": labels_of(obj), "annotations": annotations_of(obj)}
    ours = {name: [key for key in marks if is_ours(name, key)] for name, marks in sections.items()}
    return joined(*({"metadata": {name: dict.fromkeys(keys)}} for name, keys in ours.items() if keys))


def _orphaning(obj: Object, disposable: Container[str]) -> Object:
    """Keep a schedule's child from the garbage collector, even one whose labels somebody has taken off."""
    going = owners_of_ours(obj, disposable)
    parents = [each for each in going if each["kind"] == "CronAnything" or each["name"].startswith(_SCHEDULE_RECORD)]
    if not (going and (parents or PARENT in labels_of(obj))):
        return {}
    return {"metadata": {"ownerReferences": [o for o in obj["metadata"]["ownerReferences"] if o not in going] or None}}


def _plain_files(obj: Object) -> Object:
    """Leave only the settings in a database's option file."""
    # An immutable one is somebody's copy, and the server would refuse the whole patch.
    files = obj.get("data") or {} if Kind.of(obj) == CONFIG_MAP and not obj.get("immutable") else {}
    plain = {key: _FILE_MARKS.sub("", text) for key, text in files.items() if text.startswith(_FILE_HEADER)}
    return {"data": plain} if plain else {}


def _without_restart_marks(obj: Object) -> Object:
    if not (marks := restart_marks(obj)):
        return {}
    patch: Object = dict.fromkeys(marks)
    for key in reversed((*workload_kind(obj).template_path, "metadata", "annotations")):
        patch = {key: patch}
    return patch


def _disowning(obj: Object) -> Object:
    """Leave our fields to nobody. A manager that was given one would delete it with its next apply."""
    if not _is_written_by_us(obj):
        return {}
    others = [entry for entry in managed_fields(obj) if entry.get("manager") not in _MANAGERS]
    # With no entry at all, the next apply would find every field owned by "before-first-apply", and conflict.
    nobody = {"manager": "nobody", "operation": "Update", "apiVersion": obj["apiVersion"], "fieldsType": "FieldsV1"}
    nothing: Object = {"fieldsV1": {"f:metadata": {"f:annotations": {"f:none": {}}}}}
    return {"metadata": {"managedFields": others or [nobody | nothing]}}
