"""A status as plain lines for a terminal. The answer comes first, and long lists are cut."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from ...module_utils._kube.objects import Object
from .._terminal import printable
from . import layout

_WIDTH = 120
_NARROWEST_MESSAGE = 30
_MOST_ROWS = 10
_MOST_NEXT = 5


def as_lines(status: Object) -> list[str]:
    where = ", ".join(filter(None, (status["cluster"], layout.scope_of(status))))
    lines = [
        *_wrapped(f"{layout.HEADLINES[status['verdict']].upper()}: {status['message']}", ""),
        *_wrapped(f"As of {status['generated_at']}, in {where}.", ""),
    ]
    blocks = [
        ("Look at these", [*_attention(layout.needing_attention(status))]),
        ("Not known", [line for each in status["unknown"] for line in _wrapped(layout.what_is_unknown(each))]),
        ("Next", _aligned([_step(each, status) for each in status["next"][:_MOST_NEXT]])),
        (
            f"The loop: {status['loop']['state']}",
            [line for each in status["loop"]["evidence"] for line in _wrapped(each["message"])]
            or ["  No runner was found, and a pass with nothing to do leaves no trace."],
        ),
        *((_heading(each, status), _table(each)) for each in layout.sections(status)),
    ]
    return lines + [line for heading, body in blocks if body for line in ("", heading, *body)]


def _attention(subjects: Sequence[Object]) -> Iterator[str]:
    for each in subjects[:_MOST_ROWS]:
        yield f"  {each['health']:<8} {layout.title_of_entry(each)} ({each['reason']})"
        yield from _wrapped(f"{each['message']} {each['remedy']}", " " * 11, most=6)
    yield from _the_rest(len(subjects))


def _step(entry: Object, status: Object) -> list[str]:
    return [layout.distance(entry["at"], status), entry["at"], layout.title_of_entry(entry), entry["action"]]


def _heading(section: layout.Section, status: Object) -> str:
    heading = section.title + (" (incomplete)" if section.is_incomplete else "")
    if section.title == "Sleep" and any(status["savings"].values()):
        cpu, memory = (layout.figure(status["savings"][key]) for key in ("core_hours", "gib_hours"))
        return f"{heading}: frees {layout.freed_now(status)} now, and has saved {cpu} core-hours and {memory} GiB-hours"
    return heading


def _table(section: layout.Section) -> list[str]:
    first, *others = (each.upper() for each in section.headings)
    rows = [[first, "HEALTH", *others, ""]]
    for subject, (name, *cells) in section.rows[:_MOST_ROWS]:
        rows.append([name.text, subject["health"], *(cell.text for cell in cells), subject["message"]])
    return [*_aligned(rows), *_the_rest(len(section.rows))]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Line the cells up. The last of each row is cut to the room that is left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    room = max(_NARROWEST_MESSAGE, _WIDTH - 2 - sum(width + 2 for width in widths))
    cut = ([*map(str.ljust, row, widths), _cut(row[-1], room)] for row in rows)
    return [f"  {'  '.join(row)}".rstrip() for row in cut]


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room - 3].rstrip()}..."


def _wrapped(text: str, indent: str = "  ", most: int | None = None) -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, indent, indent or "  ", break_on_hyphens=False, max_lines=most)
    return wrapper.wrap(printable(text))


def _the_rest(count: int) -> list[str]:
    return [f"  And {count - _MOST_ROWS:,} more, on the page and in the JSON."] if count > _MOST_ROWS else []
