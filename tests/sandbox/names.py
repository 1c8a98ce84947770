"""Names for what a test creates on a cluster that other tests use too."""

import secrets

# Such names show in messages and files that tests search. These letters spell no number and no word by chance.
LETTERS = "jkqvwxz"


def unique_name(prefix):
    return f"{prefix}-" + "".join(secrets.choice(LETTERS) for _ in range(12))
