"""A status as one page that needs no script and no other file. The answer comes first, and then each part."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from markupsafe import Markup

from ...module_utils._kube.objects import Object
from .._report.markup import document, tag
from . import layout
from .style import STYLE

_ROWS_IN_SIGHT = 12
_TONES = {"well": "good", "alive": "good", "waiting": "busy", "paused": "plain", "unknown": "doubt"}


def as_page(status: Object) -> str:
    headline, facts = layout.HEADLINES[status["verdict"]], (status["cluster"], layout.scope_of(status))
    body = tag(
        "main",
        tag("p.muted", " \u00b7 ".join(filter(None, ("kubeloop", *facts, f"as of {_clock(status['generated_at'])}")))),
        tag(f"header.panel.{_tone(status['verdict'])}", tag("h1", headline), tag("p", status["message"])),
        tag("div.cards", *_cards(status)),
        *_block("Look at these", [_concern(each) for each in layout.needing_attention(status)]),
        *_block("Not known", [_item("unknown", layout.what_is_unknown(each)) for each in status["unknown"]]),
        *_block("Next", [_step(each, status) for each in status["next"]]),
        *_block("The loop", [_item(each["shows"], each["message"]) for each in status["loop"]["evidence"]]),
        *(part for section in layout.sections(status) for part in _section(section)),
    )
    return document(": ".join(filter(None, (status["cluster"] or "kubeloop", headline))), STYLE, body)


def _tone(word: str) -> str:
    return _TONES.get(word, "bad")


def _badge(word: str) -> Markup:
    return tag(f"span.badge.{_tone(word)}", word)


def _clock(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC"


def _card(title: str, headline: Markup, note: str) -> Markup:
    return tag("div.card", tag("span.muted", title), headline, tag("span.muted", note))


def _cards(status: Object) -> Iterator[Markup]:
    state = status["loop"]["state"]
    note = "by the evidence below" if status["loop"]["evidence"] else "no runner was found, and no trace of a pass"
    yield _card("The loop", tag(f"strong.{_tone(state)}", state.capitalize()), note)
    for first in status["next"][:1]:
        soon = tag("strong", layout.distance(first["at"], status))
        yield _card("Next", soon, f"{layout.title_of_entry(first)}: {first['action']}")
    if states := [each["details"].get("state") for each in status["subjects"] if each["part"] == "sleep"]:
        freed, figures = layout.freed_now(status), status["savings"]
        yield _card("Asleep", tag("strong", f"{states.count('asleep'):,} of {len(states):,}"), f"which frees {freed}")
        note = f"and {layout.figure(figures['gib_hours'])} GiB-hours"
        yield _card("Core-hours saved", tag("strong", layout.figure(figures["core_hours"])), note)


def _folded(rows: Sequence[Markup], wrap: Callable[[Sequence[Markup]], Markup]) -> Markup:
    """Show the first rows, and fold the others away. A browser's search still finds them."""
    rest = rows[_ROWS_IN_SIGHT:]
    more = tag("details", tag("summary", f"{len(rest):,} more"), wrap(rest)) if rest else None
    return tag("div.panel", wrap(rows[:_ROWS_IN_SIGHT]), more)


def _block(heading: str, items: Sequence[Markup]) -> list[Markup]:
    return [tag("h2", heading), _folded(items, lambda some: tag("ul", *some))] if items else []


def _item(word: str, *content: object) -> Markup:
    return tag("li", tag("div", _badge(word)), tag("div", *content))


def _concern(subject: Object) -> Markup:
    name = tag("p", tag("b", layout.title_of_entry(subject)), " ", tag("span.muted", subject["reason"]))
    return _item(subject["health"], name, tag("p", subject["message"]), tag("p.muted", subject["remedy"]))


def _step(entry: Object, status: Object) -> Markup:
    what = tag("div", tag("b", layout.title_of_entry(entry)), f": {entry['action']} ", _stamp(entry["at"]))
    return tag("li", tag("div", layout.distance(entry["at"], status)), what)


def _stamp(time: str) -> Markup:
    return tag("time.muted", _clock(time), datetime=time)


def _section(section: layout.Section) -> list[Markup]:
    first, *others = section.headings
    head = tag("thead", tag("tr", *(tag("th", each, scope="col") for each in (first, "Health", *others, "Notes"))))

    def row(subject: Object, name: layout.Cell, *cells: layout.Cell) -> Markup:
        values = (
            tag("td", cell.text, cell.time and _stamp(cell.time), data_label=heading)
            for heading, cell in zip(others, cells, strict=True)
        )
        health, notes = tag("td", _badge(subject["health"])), tag("td.notes", subject["message"])
        return tag("tr", tag("th", name.text, scope="row"), health, *values, notes)

    rows = [row(subject, *cells) for subject, cells in section.rows]
    count = tag("span.muted", f"{len(rows):,}", ", incomplete" if section.is_incomplete else None)
    return [tag("h2", section.title, " ", count), _folded(rows, lambda some: tag("table", head, tag("tbody", *some)))]
