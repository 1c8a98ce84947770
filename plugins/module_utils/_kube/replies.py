"""Decodes replies that hold objects, without decoding their sets of managed fields over and over.

These sets take as long to decode as all the rest, and are mostly the same. So each is cut out of the text, and kept
as text. Where one ends is guessed, and then proved: a wrong guess costs time and changes nothing.
"""

import functools
import json
from typing import Any

from .._formats.deep_json import decode_json
from .field_managers import slim
from .objects import dig

# As built-in kinds have it, after the time. With its bare quotes, it cannot stand inside a string.
_BEFORE_A_SET = b'Z","fieldsType":"FieldsV1","fieldsV1":'


def decode_objects(content: bytes, *, is_list: bool) -> Any:
    """Decode one object or a list of them, with ``managedFields`` packed."""
    parts, sets = content.split(_BEFORE_A_SET), list[bytes]()
    for place, part in enumerate(parts[1:], 1):
        if found := _if_whole(part[: _likely_end(part)]):
            parts[place] = b"%d%b" % (len(sets), part[len(found) :])
            sets.append(found)
    reply = decode_json(_BEFORE_A_SET.join(parts))
    entries = (each for obj in _objects(reply, is_list) for each in dig(obj, "metadata", "managedFields") or ())
    emptied = [entry for entry in entries if type(entry.get("fieldsV1")) is int]
    if len(emptied) == len(sets):
        for entry in emptied:
            entry["fieldsV1"] = sets[entry["fieldsV1"]]
    else:  # some were part of a spec, as in a template that was pasted from kubectl
        reply = decode_json(content)
    for obj in _objects(reply, is_list):
        slim(obj)
    return reply


def _objects(reply: Any, is_list: bool) -> Any:
    return (reply.get("items") or ()) if is_list else (reply,)


def _likely_end(part: bytes) -> int:
    """A set is followed by a subresource or not, and then by another entry or the end of the list."""
    end_of_list = part.find(b"]")
    end = end_of_list - 1 if end_of_list > 0 else part.rfind(b'},{"manager":')
    return part.rfind(b',"subresource":', 0, end) if part[end - 1 : end] == b'"' else end


@functools.lru_cache(maxsize=512)
def _if_whole(text: bytes) -> bytes | None:
    try:
        return text if isinstance(json.loads(text), dict) else None
    except (ValueError, RecursionError):
        return None
