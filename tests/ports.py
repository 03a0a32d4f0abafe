import secrets
import socket
from contextlib import ExitStack, suppress

LOOPBACK = "127.0.0.1"


def free_ports(count):
    """Below the range from which outgoing connections get theirs, so none is taken before its service binds it."""
    with ExitStack() as held:
        ports = []
        while len(ports) < count:
            port, probe = 20_000 + secrets.randbelow(10_000), held.enter_context(socket.socket())
            with suppress(OSError):
                probe.bind((LOOPBACK, port))
                ports.append(port)
        return ports


def free_port():
    return free_ports(1)[0]
