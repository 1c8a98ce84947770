"""The one place where a controller meets AnsibleModule."""

import contextlib
import os
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._base.log import VERBOSITY, logging_to
from .._base.memory import tune_memory
from .controller import Controller

LOG_KEY = "kubeloop_log"
"""Carries the log from the host that ran the module to the action plugin, which shows it."""


class _UnloggedModule(AnsibleModule):  # type: ignore[misc]
    def log(self, msg: str, log_args: object = None) -> None:
        """Keep the arguments out of syslog: a patch or template among them may hold Secret data."""


def run_module(controller: type[Controller[Any, Any]]) -> None:
    module = _UnloggedModule(argument_spec=controller.argument_spec(), supports_check_mode=True)
    tune_memory()
    lines: list[str] = []
    with logging_to(lines.append) if module._verbosity >= VERBOSITY else contextlib.nullcontext():
        result = controller.execute(module.params, os.environ, check_mode=module.check_mode, diff_mode=module._diff)
    if lines:
        result[LOG_KEY] = lines
    for warning in result.pop("warnings", ()):
        module.warn(warning)
    # Ansible adds the arguments to a result that has no invocation.
    result["invocation"] = {}
    if result.pop("failed"):
        module.fail_json(**result)
    module.exit_json(**result)
