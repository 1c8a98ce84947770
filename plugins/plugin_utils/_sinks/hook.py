"""Where the role's loop meets the sinks: it gathers the modules' results, and tells of each pass."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils._base import schema
from ...module_utils._base.argument_spec import argument_spec
from ...module_utils._base.errors import Problem
from ...module_utils._kube.connection_options import ConnectionOptions, with_environment
from ...module_utils._loop.options import TaskOptions
from .._action import ReconcileAction
from .passes import FinishedPass, ModuleRun
from .scopes import RunScope
from .settings import SinkSettings
from .telling import tell_sinks


class SinkHook:
    def __init__(self, settings: SinkSettings, host: str) -> None:
        self._settings, self._host = settings, host
        self._runs: list[ModuleRun] = []
        self._first: tuple[ReconcileAction, float] | None = None
        """The pass's first module, whose connection the webhook's record takes, and when it began."""

    def run(self, action: ReconcileAction, variables: dict[str, Any]) -> dict[str, Any]:
        """Run a module of the pass. Its result is what it would be without a sink."""
        self._first = self._first or (action, time.time())
        arguments = action.given_arguments()
        wants_census = arguments.get("report") in (None, "changes")
        if wants_census:
            action._task.args["report"] = "census"
        result = action.run(task_vars=variables)
        self._runs.append(ModuleRun(action.controller.module, RunScope.of(arguments), result))
        return {key: value for key, value in result.items() if key != "census" or not wants_census}

    def end_pass(self) -> list[str]:
        """Tell the sinks, and return the warnings."""
        if self._first is None:
            return []
        (action, began), runs = self._first, self._runs
        self._first, self._runs = None, []
        arguments = action.given_arguments()
        namespace = arguments.get("state_namespace") or arguments.get("admin_namespace")
        with _as_in_the_task(action):
            connection, home = _connection_of(action), str(namespace or TaskOptions().admin_namespace)
            return tell_sinks(self._settings, FinishedPass(self._host, began, time.time(), runs, connection, home))


@contextlib.contextmanager
def _as_in_the_task(action: ReconcileAction) -> Iterator[None]:
    """A play's ``environment`` may name the cluster or a proxy, and certificates are found from its folder."""
    before, of_the_task = dict(os.environ), dict[str, Any]()
    action._compute_environment_string(of_the_task)
    os.environ.update({name: str(value) for name, value in of_the_task.items()})
    try:
        with contextlib.chdir(action._loader.get_basedir()):
            yield
    finally:
        for name in of_the_task:
            if name in before:
                os.environ[name] = before[name]
            else:
                del os.environ[name]


def _connection_of(action: ReconcileAction) -> ConnectionOptions | None:
    # From here, the options of a module that has run elsewhere might lead to another cluster.
    if not action.runs_as_this_user():
        return None
    try:
        validator, given = ArgumentSpecValidator(argument_spec(ConnectionOptions)), action.given_arguments()
        checked: Mapping[str, Any] = validator.validate(action._with_kubeconfig(given)).validated_parameters
        return schema.parse(ConnectionOptions, with_environment(checked, os.environ), strict=False)
    except Problem:
        return None
    finally:
        action._loader.cleanup_all_tmp_files()
