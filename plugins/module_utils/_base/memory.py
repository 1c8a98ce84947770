"""Python's cycle collector and the C allocator, set for a process that serves one task."""

import ctypes
import functools
import gc

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
_M_ARENA_MAX = -8


@functools.cache
def tune_memory() -> None:
    """Make the collector run seldom and never look at what exists now, and let all threads use one heap.

    Parsed JSON has no cycles, and walking what a forked worker inherited would copy all its memory pages. This acts
    only once, or each item of a ``loop`` would freeze the garbage of the one before.
    """
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    # glibc keeps a heap for each thread, so the room of a list that one has dropped would be lost to the others.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
