# Copyright (c) kubeloop maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.vars import load_extra_vars

from ..module_utils._base.clock import real_now
from ..module_utils._base.times import format_time
from ..plugin_utils._roles.settings import RoleSettings
from ..plugin_utils._roles.tokens import expiry_of, expiry_warnings

_ROLES = Path(__file__).parents[2] / "roles"
_NAMES = ["install", "reconcile", "rightsize", "status", "tune"]
_ARGUMENTS = {"role": {"type": "str", "required": True, "choices": _NAMES}}


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        role, variables = self.validate_argument_spec(_ARGUMENTS)[1]["role"], task_vars or {}

        @functools.cache
        def options_of(role: str) -> Any:
            specs = self._loader.load_from_file(str(_ROLES / role / "meta/argument_specs.yml"), unsafe=True)
            return specs["argument_specs"]["main"]["options"]

        def value_of(name: str) -> Any:
            try:
                return self._templar.template(variables.get(name))
            except AnsibleError:  # a variable of the user's own need not make sense here
                return variables[name]

        settings = RoleSettings(role, options_of, list(variables), value_of, list(load_extra_vars(self._loader)))
        expiry = expiry_of(os.environ.get("K8S_AUTH_API_KEY", "")) if "awx_job_id" in variables else None
        result |= {"changed": False, "token_expires": expiry and format_time(expiry)}
        if warnings := settings.warnings() + expiry_warnings(expiry, real_now()):
            result["warnings"] = warnings
        if faults := settings.faults():
            result |= {"failed": True, "msg": "\n".join(faults)}
        return result
