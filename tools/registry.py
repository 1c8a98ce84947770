"""The one list of controllers. After a change here, `make generate` writes all that Ansible needs to know of them."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass

MODULE_UTILS = "ansible_collections.kubeloop.core.plugins.module_utils"


@dataclass(frozen=True)
class Registration:
    module: str
    controller: str
    """The package under module_utils, a colon, and the class in its controller.py."""
    task: str = ""
    """What it does, as the name of a task. A new module's documentation begins with it."""
    runs_by_default: bool = False
    """Only for the controllers of the first release: an upgrade must start no work and demand no right."""
    is_watched: bool = True
    """Whether the Ansible operator runs it."""
    preloads: tuple[str, ...] = ()
    """Libraries that it always needs, which its action plugin imports once for a playbook."""
    workloads: Callable[[object], bool] = lambda kind: kind.has_template
    workload_verbs: tuple[str, ...] = ()
    """What it may do to the rows of the table of workload kinds that ``workloads`` picks."""

    def load(self):
        package, _, name = self.controller.partition(":")
        return getattr(importlib.import_module(f"{MODULE_UTILS}.{package}.controller"), name)


# In the order of a pass, so that what a schedule creates is handled in the same one.
CONTROLLERS = (
    Registration(
        "cron_anything",
        "_cron:CronAnything",
        "Fire the schedules that are due",
        runs_by_default=True,
        preloads=("croniter",),
        workload_verbs=("get", "list", "create", "patch", "delete"),
    ),
    Registration(
        "idle_namespace",
        "_idling:IdleNamespace",
        "Put namespaces to sleep and wake them",
        runs_by_default=True,
        workloads=lambda kind: kind.sleeps,
        workload_verbs=("get", "list", "patch"),
    ),
    Registration(
        "experiment_search",
        "_searching:ExperimentSearch",
        "Choose and measure the Trials of Experiments",
        # The operator makes no run for a deleted Experiment, whose Trial would then stay applied.
        is_watched=False,
        workload_verbs=("get", "list"),
    ),
    Registration(
        "parameter_sync",
        "_parameters:ParameterSync",
        "Keep database parameters as declared",
        runs_by_default=True,
        workloads=lambda kind: kind.runs_databases,
        workload_verbs=("get", "list", "patch"),
    ),
    Registration(
        "patch_apply",
        "_patching:PatchApply",
        "Apply patches and follow their rollouts",
        runs_by_default=True,
        workload_verbs=("get", "list", "patch"),
    ),
    Registration(
        "analytics_round",
        "_analytics:AnalyticsRound",
        "Size workloads from their history",
        runs_by_default=True,
        workload_verbs=("get", "list"),
    ),
)
# These stand on the same core, but are no part of a pass.
HELPERS = (
    Registration("object_set", "_installing:ObjectSet"),
    Registration("release_info", "_installing.releasing:ReleaseInfo"),
    Registration("release_rollouts", "_patching.settling:ReleaseRollouts"),
    Registration("release_sweep", "_installing.releasing:ReleaseSweep"),
    Registration("pass_receipt", "_receipts:PassReceipt"),
    Registration("rightsize_info", "_patching.resizes:RightsizeInfo"),
    Registration("resize_trial", "_patching.trying:ResizeTrial"),
    Registration("status_info", "_status:StatusInfo"),
)
MODULES = {each.module: each for each in (*CONTROLLERS, *HELPERS)}


def controller_of(module):
    return MODULES[module].load()
