"""What the terminal and the page both show of a status: its headline, and the columns of each part."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import NamedTuple

from ...module_utils._base.errors import listing
from ...module_utils._base.times import format_duration, parse_time
from ...module_utils._kube.objects import Object, title

HEADLINES = {"well": "All is well", "trouble": "Something needs you", "unknown": "Not proved to be well"}
NOTHING = "-"


class Cell(NamedTuple):
    text: str
    time: str | None = None
    """The instant that the text gives as a distance from now."""


class Section(NamedTuple):
    title: str
    headings: list[str]
    rows: list[tuple[Object, list[Cell]]]
    """Each subject with its cells. Its health and its message are not among them."""
    is_incomplete: bool


_Column = Callable[[Object, Object], Cell]


def distance(time: str, status: Object) -> str:
    """Say how far a time is from that of the status, in its two largest units, without seconds."""
    gap = parse_time(time) - parse_time(status["generated_at"])
    seconds = int(abs(gap).total_seconds())
    if seconds < 60:
        return "now"
    rounded = format_duration(timedelta(seconds=seconds - seconds % (3600 if seconds >= 86400 else 60)))
    return f"in {rounded}" if gap > timedelta() else f"{rounded} ago"


def _value(key: str) -> _Column:
    return lambda subject, status: Cell(NOTHING if (value := subject["details"].get(key)) is None else str(value))


def _time(key: str) -> _Column:
    def cell(subject: Object, status: Object) -> Cell:
        time = subject["details"].get(key)
        return Cell(distance(time, status), time) if time else Cell(NOTHING)

    return cell


def _worded(pattern: str, *keys: str) -> _Column:
    """Fill a pattern from the details, unless all that it needs is absent or zero."""

    def cell(subject: Object, status: Object) -> Cell:
        values = [subject["details"].get(key) for key in keys]
        return Cell(pattern.format(*map(figure, values)) if any(values) else NOTHING)

    return cell


def figure(number: float | None) -> str:
    return "?" if number is None else f"{number:,.0f}" if number >= 100 else f"{round(number, 2):.3g}"


def _name(subject: Object, status: Object) -> Cell:
    return Cell("/".join(filter(None, (subject["namespace"], subject["name"]))))


def _target(subject: Object, status: Object) -> Cell:
    return Cell(title(**subject["details"]["target"]))


_PARTS: dict[str, tuple[str, dict[str, _Column]]] = {
    "sleep": (
        "Sleep",
        {
            "Namespace": _name,
            "State": _value("state"),
            "Ends": _time("until"),
            "Saved": _worded("{} core-h, {} GiB-h", "core_hours", "gib_hours"),
        },
    ),
    "policies": ("Idle policies", {"Policy": _name, "Namespaces": _value("namespaces"), "Asleep": _value("asleep")}),
    "schedules": (
        "Schedules",
        {
            "Name": _name,
            "Schedule": _value("schedule"),
            "Last slot": _time("last_slot"),
            "Last success": _time("last_success"),
            "Next slot": _time("next_slot"),
        },
    ),
    "rollouts": ("Rollouts", {"Name": _name, "Stage": _value("stage"), "Wave": _worded("{} of {}", "wave", "waves")}),
    "experiments": (
        "Experiments",
        {"Name": _name, "Phase": _value("phase"), "Trials": _worded("{} of {}", "trials", "budget")},
    ),
    "parameters": ("Database parameters", {"Name": _name, "Phase": _value("phase"), "Changed": _time("modified_at")}),
    "analytics": (
        "Analytics",
        {
            "Name": _name,
            "Advised": _value("advised"),
            "Skipped": _value("skipped"),
            "Last round": _time("last_round"),
            "Next round": _time("next_round"),
        },
    ),
    "advice": ("Advice", {"Workload": _target, "Type": _value("type")}),
}


def sections(status: Object) -> Iterator[Section]:
    """Yield the parts that have subjects."""
    incomplete = {part for each in status["unknown"] for part in each["parts"]}
    for part, (heading, columns) in _PARTS.items():
        subjects = [each for each in status["subjects"] if each["part"] == part]
        rows = [(subject, [cell(subject, status) for cell in columns.values()]) for subject in subjects]
        if rows:
            yield Section(heading, list(columns), rows, part in incomplete)


def needing_attention(status: Object) -> list[Object]:
    """Return the subjects that have failed, are overdue, unknown or paused, or wait for a person. Gravest first."""
    order = ("failed", "overdue", "unknown", "paused", "waiting")
    found = (each for each in status["subjects"] if each["health"] in order[:-1] or each["remedy"])
    return sorted(found, key=lambda each: order.index(each["health"]))


def title_of_entry(entry: Object) -> str:
    return title(entry["kind"], entry["namespace"], entry["name"])


def scope_of(status: Object) -> str:
    names, excluded = status["namespaces"], status["excluded_groups"]
    places = f"{'namespace' if len(names) == 1 else 'namespaces'} {listing(names)}" if names else "all namespaces"
    return places + (f", without the objects of {listing(excluded)}" if excluded else "")


def what_is_unknown(entry: Object) -> str:
    return f"{entry['message']} Incomplete: {', '.join(entry['parts'])}."


def freed_now(status: Object) -> str:
    return f"{figure(status['savings']['cores'])} cores and {figure(status['savings']['gib'])} GiB"
