# Copyright (c) kubeloop maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._base.clock import real_now
from ..module_utils._status.report import unreadable_cluster
from ..plugin_utils._plain import plain
from ..plugin_utils._status.page import as_page
from ..plugin_utils._status.table import as_lines
from ..plugin_utils._terminal import say

ARGUMENTS = {
    "info": {"type": "dict", "required": True},
    "cluster": {"type": "str", "default": ""},
    "dest": {"type": "path"},
}


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        options = plain(self.validate_argument_spec(ARGUMENTS)[1])
        info, folder = options["info"], None if self._task.check_mode else options["dest"]
        if not (info.get("status") or info.get("msg")):
            return result | {"failed": True, "msg": "info: give the registered result of kubeloop.core.status_info."}
        status = (info.get("status") or unreadable_cluster(info["msg"], real_now())) | {"cluster": options["cluster"]}
        result |= {"changed": False, "status": status}
        lines = as_lines(status)
        try:
            if folder:
                _write(Path(folder), {"status.html": as_page(status), "status.json": json.dumps(status, indent=1)})
                lines += ["", f"Page: {Path(folder, 'status.html')}"]
        except OSError as error:
            result |= {"failed": True, "msg": f"Cannot write the report into {folder}: {error.strerror}."}
        if not self._task.no_log:
            say(lines)  # in one piece, so that the tables of a fleet do not mix
        return result


def _write(folder: Path, files: dict[str, str]) -> None:
    """Each file appears whole, since a web server may be reading it."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        draft = folder / f".{name}.{os.getpid()}"
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(folder / name)
