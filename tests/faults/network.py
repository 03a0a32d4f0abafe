"""Watches a command's network calls, in native code and in child processes too, with nothing outside in its reach.

Run as a script, this is the first process in the new namespaces.
"""

import fcntl
import ipaddress
import os
import re
import socket
import struct
import subprocess
import sys
from pathlib import Path

ISOLATED = ["unshare", "--map-root-user", "--net", "--mount"]
CALLS = "connect,sendto,sendmsg,sendmmsg"
ADDRESS = re.compile(r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"')
DNS_PORT = 53
SET_FLAGS, UP = 0x8914, 0x1
# Every look-up of a name that is not in /etc/hosts becomes a query to a port of the namespace's own.
RESOLVER = {
    "resolv.conf": "nameserver 127.0.0.1\noptions attempts:1 timeout:1\n",
    "nsswitch.conf": "hosts: files dns\n",
}


def watched(trace, *command):
    return [*ISOLATED, sys.executable, __file__, str(trace), *command]


def destinations(trace):
    """(address, port) of every attempt, whether or not it got anywhere."""
    return {(address, int(port)) for port, address in ADDRESS.findall(trace.read_text())}


def beyond_loopback(found):
    """Name look-ups count, since a resolver on loopback would pass them on."""
    return {(host, port) for host, port in found if port == DNS_PORT or not ipaddress.ip_address(host).is_loopback}


if __name__ == "__main__":
    trace, *command = sys.argv[1:]
    with socket.socket() as any_socket:
        assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
        fcntl.ioctl(any_socket, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    for name, content in RESOLVER.items():
        (own := Path(f"{trace}.{name}")).write_text(content)
        subprocess.run(["mount", "--bind", own, f"/etc/{name}"], check=True)
    for cache in filter(Path.is_dir, [Path("/var/run/nscd")]):
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", cache], check=True)
    strace = ["strace", "--follow-forks", "--seccomp-bpf", "-qq", "--signal=none", f"--trace={CALLS}", "-s", "80"]
    os.execvp("strace", [*strace, "-o", trace, *command])
