---
minor_changes:
  - install - ``install_state=absent`` warns of all that it leaves asleep or half done, and of what deleting the CRDs would take along.
  - >-
    install - ``install_release`` wakes and settles everything, and then removes our records, Secrets, markers and field
    ownership. Finished changes and backups stay.
  - install - ``install_remove_crds`` warns of CRDs that stay because the role did not install them.
