---
minor_changes:
  - install - ``install_state=absent`` warns of all that it leaves asleep or half done, and of what deleting the CRDs would take along.
  - >-
    install - ``install_release`` wakes and settles everything, and then removes our records, Secrets, markers and field
    ownership. Finished changes and backups stay.
