"""Lets Python keep the bytecode of our internal packages, as it does for any library.

Ansible's loader compiles each file of a collection anew for every playbook, which takes longer than a quiet pass.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location

_INTERNAL = (f"{__name__}.module_utils._", f"{__name__}.plugin_utils._")


class _InternalFiles:
    """Finds files only. Folders, and the plugins themselves, stay with Ansible's loader."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not (path and name.startswith(_INTERNAL)):
            return None
        file = os.path.join(next(iter(path)), f"{name.rpartition('.')[2]}.py")
        return spec_from_file_location(name, file) if os.path.isfile(file) else None


sys.meta_path.insert(0, _InternalFiles())
