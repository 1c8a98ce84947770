---
galaxy_info:
  author: kubeloop maintainers
  description: Say whether all is well, and what happens next.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
