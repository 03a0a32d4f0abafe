"""Joining a Ray cluster, or starting one that nothing outside this machine hears of.

`python -m xaigate.cluster.connection OPTIONS` is `ray start OPTIONS` with the same silence.
"""

import logging
import os
import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from unittest import mock

from xaigate.errors import ServiceFailed
from xaigate.machine import cores

QUIET = {"RAY_USAGE_STATS_ENABLED": "0"}
# Ray would learn this machine's address by aiming a socket at a public DNS server, and then listen on every interface.
# This switch, made for laptops but heeded everywhere, has it take loopback. It is read on import.
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
OBJECT_STORE_BYTES = 80 * 2**20  # Ray's least; only tasks' descriptions pass through it
SECONDS_TO_CONNECT = 10


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Without an address, to a Ray of its own, which other users of the machine cannot enter."""
    own = {} if address else {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    # Ray prints workers' lines and its own on stdout, which belongs to the result.
    with mock.patch.dict(os.environ, QUIET | LOOPBACK | own), redirect_stdout(sys.stderr):
        import ray

        try:
            _join(address) if address else _start()
            yield
        finally:
            ray.shutdown()


def _start() -> None:
    import ray

    unrecorded = {name: value for name, value in os.environ.items() if "TELEMETRY" in name or "MLFLOW_" not in name}
    with (
        mock.patch.dict(os.environ, unrecorded, clear=True),
        _without("start_api_server"),
        _without("start_monitor"),  # the autoscaler
    ):
        ray.init(
            "local",
            num_cpus=cores(),
            resources={"TPU": 0},  # about which it would ask Google's metadata server
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
            logging_level=logging.ERROR,
        )


def _join(address: str) -> None:
    import ray

    try:
        if address != "auto":  # Ray itself would keep trying for many minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), SECONDS_TO_CONNECT).close()
        ray.init(address, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise ServiceFailed(
            f"Could not join the Ray cluster at {address}: {error}\nxaigate must run on one of the cluster's nodes."
        ) from error


def _without(service: str) -> mock._patch:
    """Even with the dashboard and usage statistics off, Ray's API server asks three clouds' metadata addresses where
    it is, and after `ray start` it reports that statistics are off. No option leaves it out."""
    return mock.patch(f"ray._private.node.Node.{service}")


if __name__ == "__main__":
    os.environ |= QUIET
    from ray.scripts.scripts import start

    with _without("start_api_server"):
        start()
