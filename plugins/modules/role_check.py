#!/usr/bin/python
# Copyright (c) kubeloop maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: role_check
short_description: Refuse misspelt and empty settings of a role
version_added: 0.1.0
description:
  - The first task of each role of this collection. Ansible ignores a variable that nobody reads, so a near miss such as
    C(reconcile_namespace) would leave a run without its limit.
  - It fails for such a name, unless that holds the result of a task or the same value as the right name. It also fails
    for an empty list of controllers, for an unknown module name, and for a blank scope on the command line.
  - In an AWX job it warns when the credential's token has less than two weeks left.
  - It runs on the control node, and sends no request.
author:
  - kubeloop maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: It changes nothing in any mode.
    support: full
  diff_mode:
    description: It changes nothing, so there is no difference to show.
    support: N/A
options:
  role:
    description: The role whose variables are checked.
    type: str
    choices: [install, reconcile, rightsize, status, tune]
    required: true
"""

EXAMPLES = r"""
- name: Find a typing mistake before the slow tasks that come ahead of the role
  kubeloop.core.role_check:
    role: reconcile
"""

RETURN = r"""
token_expires:
  description: In an AWX job, when the token in E(K8S_AUTH_API_KEY) expires. Null elsewhere, or if it does not say.
  returned: always
  type: str
  sample: "2025-03-05T10:00:00Z"
"""
