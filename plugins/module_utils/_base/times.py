"""Instants, durations and zones as Kubernetes users write them. Every instant is an aware datetime in UTC."""

import re
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from .errors import Invalid, shown
from .schema import Parsed

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]
_SECONDS_IN = {
    "ns": Fraction(1, 10**9),
    "us": Fraction(1, 10**6),
    "\u00b5s": Fraction(1, 10**6),
    "\u03bcs": Fraction(1, 10**6),
    "ms": Fraction(1, 1000),
    "s": Fraction(1),
    "m": Fraction(60),
    "h": Fraction(3600),
    "d": Fraction(86400),
    "w": Fraction(604800),
}
_DURATION_PART = re.compile(r"([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(ns|us|\u00b5s|\u03bcs|ms|s|m|h|d|w)")
_INSTANT = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d(\.\d{1,12})?)?([Zz]|[+-]\d\d:\d\d)", re.ASCII)
# These bounds keep every sum of an instant and a duration inside what datetime can hold.
_LONGEST_SECONDS = 200 * 366 * 86400
_YEARS = range(1900, 9000)


def parse_time(text: object) -> datetime:
    if isinstance(text, str) and _INSTANT.fullmatch(text.strip()):
        try:
            instant = datetime.fromisoformat(text.strip().upper())
        except ValueError:
            instant = None
        if instant and instant.year in _YEARS:
            return instant.astimezone(UTC)
    raise Invalid(f"{shown(text)} is not an RFC 3339 time. Write it with a zone, like 2025-03-04T02:00:00Z.")


def time_or_none(text: object) -> datetime | None:
    """Read a time that somebody else stored, where absent and unreadable both mean unknown."""
    try:
        return parse_time(text)
    except Invalid:
        return None


def format_time(instant: datetime) -> str:
    return instant.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def parse_duration(value: object) -> timedelta:
    """Read a whole number of seconds, or a Go duration that may also use days and weeks."""
    text = str(value).strip()
    if re.fullmatch(r"[0-9]{1,20}", text):
        text += "s"
    parts = _DURATION_PART.findall(text)
    if not parts or "".join(number + unit for number, unit in parts) != text:
        raise Invalid(f"{shown(value)} is not a duration. Write it like 90s, 45m, 1h30m or 7d.")
    seconds = sum(Fraction(number) * _SECONDS_IN[unit] for number, unit in parts)
    if seconds > _LONGEST_SECONDS:
        raise Invalid(f"{shown(value)} is longer than 200 years. Use a shorter duration.")
    return timedelta(seconds=float(seconds))


def format_duration(duration: timedelta) -> str:
    """Write whole seconds in a form that both parse_duration and PromQL read."""
    left, text = max(0, int(duration.total_seconds())), ""
    for unit in "dhms":
        count, left = divmod(left, int(_SECONDS_IN[unit]))
        text += f"{count}{unit}" if count else ""
    return text or "0s"


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError, ImportError, TypeError) as error:
        raise Invalid(
            f"{shown(name)} is not a known time zone. Use an IANA name such as Europe/Berlin; "
            "if it is one, install the Python library tzdata."
        ) from error


Duration = Annotated[timedelta, Parsed(parse_duration, int | str)]
Instant = Annotated[datetime, Parsed(parse_time, str, format_time)]
Zone = Annotated[ZoneInfo, Parsed(parse_zone, str)]
