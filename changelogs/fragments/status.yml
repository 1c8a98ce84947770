---
minor_changes:
  - status - a new playbook and role that only read, and say whether all is well, what happens next and whether the loop
    is alive, as a table, as JSON and as one HTML page.
  - status_info, status_report - new modules, which return that status and show it.
