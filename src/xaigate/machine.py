"""What this process may use."""


def cores() -> int:
    """The least of the CPU affinity, the cgroup's CPU quota and the environment variable LOKY_MAX_CPU_COUNT."""
    import joblib

    return joblib.cpu_count()
