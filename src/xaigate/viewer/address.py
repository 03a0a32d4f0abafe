"""Where the viewer listens, and who may come in."""

import ipaddress
import os
import re
import socket
from dataclasses import dataclass
from pathlib import Path

from xaigate.errors import require

TOKEN_VARIABLE = "XAIGATE_VIEWER_TOKEN"
TOKEN_FORM = r"[A-Za-z0-9._~+/=-]{16,512}"


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    port: int = 8765  # 0 takes any free one
    names: tuple[str, ...] = ()  # further host names that lead here, such as a proxy's
    certificate: Path | None = None
    key: Path | None = None

    def __post_init__(self) -> None:
        require(self.host, "--host is empty. For every address of this machine, give 0.0.0.0.")
        require(self.certificate or not self.key, "--key goes with --certificate.")
        for name in self.names:
            require(re.fullmatch(r"[\w.-]+", name), f"--allow-host takes a host name alone, not {name!r}.")
        given = os.environ.get(TOKEN_VARIABLE)
        require(
            not given or re.fullmatch(TOKEN_FORM, given),
            f"{TOKEN_VARIABLE} must be 16 to 512 letters, digits or characters among . _ ~ + / = -",
        )

    @property
    def private(self) -> bool:
        """True if only this machine can reach it."""
        return _is_loopback(self.host) and not self.names

    def token(self, generated: str) -> str | None:
        return os.environ.get(TOKEN_VARIABLE) or (None if self.private else generated)

    def answers_to(self, name: str) -> bool:
        """Another site can point a name of its own at this machine, so names must be known. Numbers need not be."""
        if _is_loopback(name) or name in (known.lower() for known in self.names):
            return True
        own_names = (self.host.lower(), socket.gethostname().lower())
        return not _is_loopback(self.host) and (name in own_names or _number(name) is not None)

    def link(self, port: int, token: str | None) -> str:
        """The token follows a #, so browsers put it in no request line and no proxy logs it."""
        number = _number(self.host)
        host = socket.gethostname() if number and number.is_unspecified else self.host
        site = f"[{host}]" if ":" in host else host
        return f"{'https' if self.certificate else 'http'}://{site}:{port}/" + (f"#token={token}" if token else "")


def _number(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    number = _number(host)
    return number.is_loopback if number else host.lower() == "localhost"
