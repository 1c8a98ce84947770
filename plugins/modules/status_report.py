#!/usr/bin/python
# Copyright (c) kubeloop maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: status_report
short_description: Show a status as a table, and write it as a page and as JSON
version_added: 0.1.0
description:
  - Prints the result of M(kubeloop.core.status_info) as plain lines, and writes C(status.html) and C(status.json).
  - If that task has failed, the report says so, and so replaces an earlier one that may have been green.
  - It runs on the control node, and sends no request. The files are its output, so it never reports a change.
author:
  - kubeloop maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: It prints the table, and writes no file.
    support: full
  diff_mode:
    description: The files are not compared.
    support: N/A
options:
  info:
    description: The registered result of M(kubeloop.core.status_info).
    type: dict
    required: true
  cluster:
    description: What to call the cluster.
    type: str
    default: ""
  dest:
    description: The folder for the files, on the control node. Without it, none are written.
    type: path
"""

EXAMPLES = r"""
- name: Read how things stand
  kubeloop.core.status_info:
  register: found

- name: Show it, and publish the page
  kubeloop.core.status_report:
    info: "{{ found }}"
    dest: /var/www/kubeloop
"""

RETURN = r"""
status:
  description: What C(status.json) holds. That is RV(kubeloop.core.status_info#module:status), and the C(cluster).
  returned: success
  type: dict
"""
