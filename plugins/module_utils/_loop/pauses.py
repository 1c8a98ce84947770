"""The pause annotation."""

from .._kube.names import PAUSE_ANNOTATION
from .._kube.objects import Object, annotations_of


def pauses(obj: Object, module: str) -> bool:
    """Whether the object itself carries the annotation for this module."""
    if not (names := annotations_of(obj).get(PAUSE_ANNOTATION)):
        return False
    return any(name.strip().removeprefix("kubeloop.core.") in ("true", module) for name in names.lower().split(","))
