"""Gives the fields of a sleep a second field manager, so that Argo CD can ignore the sleep and nothing else.

Argo CD ignores by the exact name of a manager, and all our modules write as ``kubeloop``. Its jq expressions are no
help: it applies them to the manifest in Git too, which has no marker to test for. The server takes a changed field
from every other manager, so the share needs a request of its own, and ends by itself with the wake.
"""

from collections.abc import Collection

from .._kube.field_managers import FIELD_MANAGER, SLEEP_MANAGER, Member, managed_fields, members_of, tree_of
from .._kube.objects import Object
from .._layers.edits import Path, edits_between
from .._layers.owners import owners_of
from .._layers.sleep import sleep_paths
from .._workloads.idled import is_idled
from .._workloads.managers import ARGO_CD, deployers
from .hooks import hook_paths


def sharing_sleep(workload: Object, unscaled: Object | None = None) -> Object | None:
    """Return the patch that makes the share fit the workload's sleep, or None if it does.

    ``unscaled`` is the workload from before a write to ``/scale``. Only that shows which field the write has set: at
    zero, the server notes no owner for it.
    """
    if not needs_share(workload):
        return _sharing(workload, set())
    resized = edits_between({"spec": unscaled.get("spec")}, {"spec": workload.get("spec")}) if unscaled else ()
    sizes = {tuple(f"f:{step}" for step in edit.path) for edit in resized if edit.sets_a_value}
    return _sharing(workload, sizes | _shared(workload) | _ours(workload, sleep_paths(workload)))


def sharing_hook(ingress: Object) -> Object | None:
    return _sharing(ingress, _ours(ingress, hook_paths(ingress)) if ARGO_CD in deployers(ingress) else set())


def needs_share(workload: Object) -> bool:
    return ARGO_CD in deployers(workload) and is_idled(workload)


def _ours(obj: Object, paths: Collection[Path]) -> set[Member]:
    owners = owners_of(obj, paths)
    return {member for member in owners if any(owner.manager == FIELD_MANAGER for owner in owners[member])}


def _shared(obj: Object) -> set[Member]:
    shares = (each for each in managed_fields(obj) if each.get("manager") == SLEEP_MANAGER)
    return {member for share in shares for member in members_of(share.get("fieldsV1"))}


def _sharing(obj: Object, wanted: set[Member]) -> Object | None:
    if not wanted and all(each.get("manager") != SLEEP_MANAGER for each in obj["metadata"].get("managedFields") or ()):
        return None
    if wanted == _shared(obj):
        return None
    others = [each for each in managed_fields(obj) if each.get("manager") != SLEEP_MANAGER]
    # The server merges the oldest entries of type Update once there are ten, but never one of type Apply.
    share = {"manager": SLEEP_MANAGER, "operation": "Apply", "apiVersion": obj["apiVersion"], "fieldsType": "FieldsV1"}
    return {"metadata": {"managedFields": [*others, share | {"fieldsV1": tree_of(wanted)}] if wanted else others}}
