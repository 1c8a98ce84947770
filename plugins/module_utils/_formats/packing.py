"""JSON in the two forms in which it is stored: compact, and compressed so that 10,000 targets fit into one object."""

import base64
import json
import zlib
from typing import Any

_LARGEST_UNPACKED = 64 << 20
_COMPACT = json.JSONEncoder(sort_keys=True, separators=(",", ":"))
DAMAGE = (ValueError, TypeError, LookupError, AttributeError, RecursionError, zlib.error)
"""What reading a blob, and building values from it, can raise."""


def compact_json(value: Any) -> str:
    """Serialise so that equal values give equal text."""
    return _COMPACT.encode(value)


def pack(value: Any) -> str:
    return base64.b64encode(zlib.compress(compact_json(value).encode())).decode()


def unpack(text: str) -> Any:
    return json.loads(zlib.decompressobj().decompress(base64.b64decode(text), _LARGEST_UNPACKED))
