minor_changes:
  - >-
    idle_namespace - a pass over many namespaces lists the kinds that may sleep side by side, which saves round trips
    to a distant API server.
  - reconcile - in a pass over the whole cluster, the server lists the next controller's subjects while this one decides.
bugfixes:
  - patch_apply - on Python 3.11, Trials read their reverse patches side by side, and no longer one after another.
