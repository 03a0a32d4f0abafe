import os
import subprocess
import sys

import pytest

from xaigate.machine import cores


def test_the_environment_can_lower_the_count_and_not_raise_it(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert cores() == 1
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "100000")
    assert cores() <= os.cpu_count()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity on this system")
def test_a_process_pinned_to_one_core_counts_one():
    pinned = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    code = f"{pinned}; from xaigate.machine import cores; print(cores())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "1"
