"""How an IdlePolicy or a SleepInfo stands between passes."""

from ..._overview.standing import Health, Sighting, SubjectStanding


def standing_of(seen: Sighting) -> SubjectStanding:
    seen.read_spec()  # raises for a fault, which a SleepInfo's status cannot show
    counts = {key: seen.status.get(key) for key in ("namespaces", "asleep", "overruled")}
    details = {key: count if isinstance(count, int) else None for key, count in counts.items()}
    if details["overruled"] and not details["namespaces"]:
        return SubjectStanding(Health.WELL, "Overruled", "Other policies govern all its namespaces.", details=details)
    message = "It covers no namespace." if details["namespaces"] == 0 else ""
    return SubjectStanding(Health.WELL, "Reconciled", message, details=details)
