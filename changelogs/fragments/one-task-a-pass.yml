minor_changes:
  - >-
    reconcile - the role prints a line for each thing that it does, as it does it, and runs all passes in one task,
    ``Reconcile``. Its variables and results are as before. A play recap counts fewer tasks, and the summary is no
    longer printed, but is still in ``reconcile_result.summary``.
  - >-
    Python now keeps the collection's bytecode in ``__pycache__`` folders, and a controller without subjects is only
    partly loaded. Where the collection is installed read-only, run ``python -m compileall`` on it once.
