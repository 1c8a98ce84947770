"""Passes that no cluster has seen."""

from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.passes import FinishedPass, ModuleRun
from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.scopes import RunScope


def entry(outcome="unchanged", reason="Fine", name="web", **more):
    return {
        "kind": "Trial",
        "namespace": "shop",
        "name": name,
        "outcome": outcome,
        "reason": reason,
        "message": "m",
    } | more


def ran(*entries, scope="all", controller="patch_apply"):
    return ModuleRun(controller, RunScope.from_label(scope), {"summary": {"failed": 0}, "census": list(entries)})


def broke(reason, scope="all", controller="patch_apply"):
    return ModuleRun(controller, RunScope.from_label(scope), {"failed": True, "reason": reason, "msg": "m"})


def finished(*runs, at=1000):
    return FinishedPass("eu", at, at + 1, runs, None, "kubeloop-system")
