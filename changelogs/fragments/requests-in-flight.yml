---
minor_changes:
  - >-
    All modules - without ``concurrency``, the number of requests in flight follows the API server's answers, from 10
    up to 64. Set ``concurrency: 10`` to keep the earlier ceiling. With or without it, a server that refuses many
    requests gets fewer. Connections to databases and queries to Prometheus are bounded as before.
  - All modules - a request that is told when to come back (``Retry-After``) is tried ten times instead of five.
  - >-
    All modules - long lists are compressed, unless the kubeconfig has ``disable-compression``, and take less time and
    memory to read.
