"""Joining a Ray cluster, or starting one that nothing outside this machine hears of.

`python -m xaigate.cluster.connection OPTIONS` is `ray start OPTIONS` with the same silence.
"""

import logging
import os
import secrets
import signal
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from unittest import mock

from xaigate.errors import ServiceFailed
from xaigate.machine import cores

QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_COLOR_PREFIX": "0"}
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
    with _environment(QUIET | LOOPBACK | own), redirect_stdout(sys.stderr):
        import ray

        ray._private.ray_constants.ENABLE_RAY_CLUSTER = False  # as LOOPBACK does, unless a plug-in imported Ray first
        on_sigterm = signal.getsignal(signal.SIGTERM)
        try:
            _join(address) if address else _start()
            signal.signal(signal.SIGTERM, on_sigterm)  # Ray has put its own in place
            yield
        finally:
            ray.shutdown()


def tracking_variables() -> list[str]:
    """No worker gets the driver's run, server or login."""
    return [name for name in os.environ if name.startswith("MLFLOW_") and "TELEMETRY" not in name]


def _start() -> None:
    import ray

    with (
        _environment(dict.fromkeys(tracking_variables())),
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


@contextmanager
def _environment(changes: Mapping[str, str | None]) -> Iterator[None]:
    """None unsets. Other variables are left alone, since other threads read and set them."""

    def apply(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})

    before = {name: os.environ.get(name) for name in changes}
    apply(changes)
    try:
        yield
    finally:
        apply(before)


def _without(service: str) -> mock._patch:
    """Even with the dashboard and usage statistics off, Ray's API server asks three clouds' metadata addresses where
    it is, and after `ray start` it reports that statistics are off. No option leaves it out."""
    return mock.patch(f"ray._private.node.Node.{service}")


if __name__ == "__main__":
    os.environ |= QUIET
    from ray.scripts.scripts import start

    with _without("start_api_server"):
        start()
