minor_changes:
  - >-
    idle_namespace - a pass over many namespaces lists the kinds that may sleep side by side, which saves round trips
    to a distant API server.
