"""Tells a misspelt variable of a role from one of the user's own that only begins alike."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection
from difflib import SequenceMatcher

_ALIKE = 0.88
# One other letter makes another word of a shorter one, such as stage of state.
_SHORTEST_WITH_A_WRONG_LETTER = 6
_ADDED = re.compile("[_0-9]")
_ABBREVIATIONS = {"ns": "namespaces"}


def meant_by(name: str, known: Collection[str]) -> str | None:
    """Return the known variable of which this name is a near miss."""
    if name in known or name.startswith("_"):
        return None
    first, rest = _split(name)
    if first.endswith("ed"):  # installed_namespaces says what has happened, and asks for nothing
        return None
    # A word or a number added to one of ours, as in reconcile_namespaces_eu, makes a name of the user's own.
    extended = max((len(each) for each in known if name.startswith(each) and _ADDED.match(name, len(each))), default=0)
    near = [
        each
        for each in known
        if len(each) > extended + 1 and _is_slip(first, _split(each)[0]) and _is_slip(rest, _split(each)[1])
    ]
    return max(near, key=lambda each: _likeness(rest, _split(each)[1]), default=None)


def _split(name: str) -> tuple[str, str]:
    """Return the first word, and the others run together."""
    first, *others = re.split(r"[-_]+|(?<=[a-z])(?=[A-Z])", name)
    return first.lower(), "".join(_ABBREVIATIONS.get(word.lower(), word.lower()) for word in others)


def _likeness(typed: str, word: str) -> float:
    return SequenceMatcher(None, typed, word).ratio()


@functools.cache  # most variables begin with one of a few words
def _is_slip(typed: str, word: str) -> bool:
    if abs(len(typed) - len(word)) > 2:
        return False
    cuts = [(word[:at], word[at], word[at + 1 :]) for at in range(len(word))]
    dropped = {before + after for before, letter, after in cuts}
    doubled = {before + letter * 2 + after for before, letter, after in cuts}
    swapped = {before + after[:1] + letter + after[1:] for before, letter, after in cuts}
    if typed in {word, f"{word}s", *dropped, *doubled, *swapped}:
        return True
    if len(word) < _SHORTEST_WITH_A_WRONG_LETTER:
        return False
    has_one_wrong_letter = len(typed) == len(word) and sum(map(str.__ne__, typed, word)) == 1
    return has_one_wrong_letter or _likeness(typed, word) >= _ALIKE
