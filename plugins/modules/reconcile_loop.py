#!/usr/bin/python
# Copyright (c) kubeloop maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: reconcile_loop
short_description: Make the passes of the role reconcile
version_added: 0.1.0
description:
  - The task behind the role C(kubeloop.core.reconcile). Use the role, which checks and documents the settings.
  - It calls the modules of a pass one after another over one connection, prints a line for each thing that they did,
    and sleeps until the next pass. What it is given through the action group C(kubeloop.core.k8s) goes to each module.
  - With more hosts than forks, or in diff mode, it returns after each pass, and the role calls it again.
author:
  - kubeloop maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: It makes one pass, in which each module runs in check mode.
    support: full
  diff_mode:
    description: It shows the differences of all modules after each pass.
    support: full
options:
  settings:
    description: The variables of the role, each without the prefix C(reconcile_).
    type: dict
  progress:
    description: RV(progress) of the call before, to carry on with its run.
    type: dict
"""

EXAMPLES = r"""
- name: Make passes until the shop has settled
  kubeloop.core.reconcile_loop:
    settings: {namespaces: shop, until: settled}
  register: run
  failed_when: run.progress.failures | length > 0
"""

RETURN = r"""
progress:
  description: What P(kubeloop.core.reconcile_progress#filter) makes of the passes so far. It holds their failures.
  returned: success
  type: dict
modules:
  description: The result of each module in the last pass, by its name.
  returned: success
  type: dict
"""
