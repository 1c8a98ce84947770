"""What the action plugins share: reading files on the control node, and running in-process where that is safe."""

from __future__ import annotations

import contextlib
import datetime
import importlib.util
import json
import os
import sys
from collections.abc import Mapping
from typing import Any, ClassVar

from ansible.errors import AnsibleError
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.parameters import remove_values
from ansible.plugins.action import ActionBase

from ..module_utils._base.errors import Invalid, Problem
from ..module_utils._base.log import VERBOSITY, logging_to, progress
from ..module_utils._base.memory import tune_memory
from ..module_utils._kube.kubeconfig import is_content
from ..module_utils._loop import manifests
from ..module_utils._loop.ansible_module import LOG_KEY
from ..module_utils._loop.controller import Controller
from ._files import from_path
from ._kubeconfigs import from_the_shell, located
from ._orphans import end_with_the_playbook
from ._slips import slips_in
from ._terminal import printable

_LONGEST_PROGRESS = 200

# Ansible loads action plugins before it forks a worker for each task, so this import is paid once for a playbook.
with contextlib.suppress(ImportError):
    importlib.import_module("urllib3")


class ReconcileAction(ActionBase):  # type: ignore[misc]
    controller: ClassVar[type[Controller[Any, Any]]]
    _supports_check_mode = True
    _supports_async = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        end_with_the_playbook()
        given = self.given_arguments()
        try:
            arguments = self._with_manifests(self._with_kubeconfig(given))
        except AnsibleError as error:  # src is not there, or cannot be decrypted
            return result | {"failed": True, "msg": f"src: {error.message}", "reason": Invalid.reason}
        except Problem as problem:
            return result | {"failed": True, "msg": problem.message, "reason": problem.reason}
        finally:
            self._loader.cleanup_all_tmp_files()
        if paths := os.environ.get("KUBECONFIG"):
            os.environ["KUBECONFIG"] = from_the_shell(paths)
        argument_spec = self.controller.argument_spec()
        if self._can_run_here(task_vars or {}):
            result |= self._run_here(arguments, argument_spec, (task_vars or {}).get("inventory_hostname", ""))
        else:
            result |= self._run_as_module(arguments, task_vars)
        if slips := list(slips_in(given, argument_spec)):
            result["warnings"] = [*result.get("warnings", ()), *slips]
        return result

    def given_arguments(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps(self._task.args, default=_plain)))

    def runs_as_this_user(self) -> bool:
        return self._connection.transport == "local" and not (self._task.become or self._connection.become)

    def _run_as_module(self, arguments: dict[str, Any], task_vars: dict[str, Any] | None) -> dict[str, Any]:
        try:
            result: dict[str, Any] = self._execute_module(
                module_name=f"kubeloop.core.{self.controller.module}",
                module_args=arguments,
                task_vars=task_vars,
                wrap_async=bool(self._task.async_val),
            )
        finally:
            if not self._task.async_val:
                self._remove_tmp_path(self._connection._shell.tmpdir)
        result.pop("invocation", None)
        for line in result.pop(LOG_KEY, ()):
            self._show(line)
        return result

    def _show(self, line: str) -> None:
        if not self._task.no_log:
            self._display.vvv(line, host=self.controller.module)

    def _show_wait(self, host: str, line: str) -> None:
        if not self._task.no_log:
            text = line if len(line) <= _LONGEST_PROGRESS else f"{line[:_LONGEST_PROGRESS]}..."
            # Standard output may be a program's to parse, and in a pipe it is held back until the task has ended.
            self._display.display(printable(f"waiting: [{host}] {text}"), stderr=True)

    def _with_kubeconfig(self, arguments: dict[str, Any]) -> dict[str, Any]:
        kubeconfig, others = arguments.get("kubeconfig"), _without(arguments, "kubeconfig")
        if not kubeconfig:
            return arguments
        if isinstance(kubeconfig, dict):
            # As one string it can be hidden whole; hiding each of its values would blank out names in the result.
            return others | {"kubeconfig_text": json.dumps(kubeconfig)}
        if isinstance(kubeconfig, str) and is_content(kubeconfig):
            return others | {"kubeconfig_text": kubeconfig}
        if isinstance(kubeconfig, str) and self._connection.transport == "local" and not others.get("kubeconfig_text"):
            return others | located(kubeconfig, self._in_files, self._loader.get_real_file)
        return arguments

    def _with_manifests(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if arguments.get("src") and arguments.get("definition") is None and arguments.get("from_cluster") is None:
            read = from_path(self._in_files(os.path.expanduser(str(arguments["src"]))), self._loader.get_real_file)
            kinds = {managed.kind.kind for managed in self.controller.kinds + self.controller.companions}
            return _without(arguments, "src") | {"definition": manifests.relevant(read, kinds)}
        return arguments

    def _in_files(self, path: str) -> str:
        return str(self._find_needle("files", path))

    def _can_run_here(self, task_vars: Mapping[str, Any]) -> bool:
        """Whether the module would run on this host, as this user, with this Python and this environment anyway."""
        interpreter = self._templar.template(task_vars.get("ansible_python_interpreter", "auto"))
        return (
            self.runs_as_this_user()
            and not self._task.async_val
            and not self._compute_environment_string()
            and (interpreter == sys.executable or str(interpreter).startswith("auto"))
            and importlib.util.find_spec("kubernetes") is not None
        )

    def _run_here(self, arguments: dict[str, Any], argument_spec: dict[str, Any], host: str) -> dict[str, Any]:
        checked = ArgumentSpecValidator(argument_spec).validate(arguments)
        if checked.error_messages:
            prefix = "Unsupported parameters: " if checked.unsupported_parameters else ""
            result: dict[str, Any] = {"failed": True, "msg": prefix + checked.errors.msg}
        else:
            tune_memory()
            shown = logging_to(lambda line: self._show(remove_values(line, checked._no_log_values)))
            with (
                contextlib.chdir(self._loader.get_basedir()),  # where a module on a local connection starts
                shown if self._display.verbosity >= VERBOSITY else contextlib.nullcontext(),
                logging_to(lambda line: self._show_wait(host, remove_values(line, checked._no_log_values)), progress),
            ):
                result = self.controller.execute(
                    checked.validated_parameters,
                    os.environ,
                    check_mode=self._task.check_mode,
                    diff_mode=self._task.diff,
                )
        if checked._no_log_values:
            result = {
                key: value if isinstance(value, bool) else remove_values(value, checked._no_log_values)
                for key, value in result.items()
            }
        return result


def _without(arguments: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in arguments.items() if key != name}


def _plain(value: Any) -> Any:
    """Give JSON what it cannot encode by itself: dates that YAML made of unquoted text, and vaulted strings."""
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, set | range) else str(value)
