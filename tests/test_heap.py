import multiprocessing
import platform
import resource
from contextlib import suppress

import psutil
import pytest

from xaigate.heap import reusing_memory

BYTES = 200 * 2**20


def pages_and_memory():
    """In units of one allocation: the fresh pages of ten, and what is held during an epoch and after it."""
    process, faults = psutil.Process(), resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    before = process.memory_info().rss
    with suppress(KeyboardInterrupt), reusing_memory("cpu"):
        for _ in range(10):
            bytearray(BYTES)
        during = process.memory_info().rss
        raise KeyboardInterrupt
    fresh = (resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults) * resource.getpagesize()
    return [round(size / BYTES) for size in (fresh, during - before, process.memory_info().rss - before)]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators are left alone")
def test_steps_reuse_pages_and_a_stopped_epoch_still_hands_them_back():
    with multiprocessing.get_context("spawn").Pool(1) as fresh_heap:
        fresh, during, after = fresh_heap.apply(pages_and_memory)
    assert fresh <= 1 and (during, after) == (1, 0)
