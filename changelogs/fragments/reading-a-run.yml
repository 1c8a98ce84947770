---
minor_changes:
  - >-
    In check mode, a subject's ``message`` says what would be written. It no longer reads as if that had been done.
  - >-
    Diffs leave out kubeloop's own marks, records and the server's defaults. They show a list by its changed items, and
    a file in a ConfigMap as a diff of its own, line by line.
  - >-
    A task that waits for more than five seconds shows its progress on standard error.
  - >-
    parameter_sync, patch_apply - a ``message`` that did not say what was written now begins with that.
  - >-
    analytics_round - namespaces share their queries, and the queries cost Prometheus less.
