"""Alerts: a line on stderr and, if there is a webhook, a Slack-compatible message."""

import html
import os
import re
from dataclasses import dataclass, field
from typing import Any, Self

import requests

from xaigate.errors import ServiceFailed, require, without_passwords
from xaigate.progress import say
from xaigate.release.ledger_entry import now

WEBHOOK_VARIABLE = "XAIGATE_WEBHOOK_URL"
SECONDS_TO_ANSWER = 15
LONGEST_TEXT = 3000


def log(message: str) -> None:
    say(f"{now()} {without_passwords(message)}")


@dataclass(frozen=True)
class Alerts:
    url: str | None = field(default=None, repr=False)  # a secret: whoever has it can post

    @classmethod
    def from_environment(cls) -> Self:
        url = os.environ.get(WEBHOOK_VARIABLE) or None
        require(url is None or re.fullmatch(r"https?://\S+", url), f"{WEBHOOK_VARIABLE} must be an http(s) URL.")
        return cls(url)

    def send(self, text: str, **facts: Any) -> None:
        log(f"ALERT {text}")
        if self.url is None:
            return
        # Escaped, or a name such as <!channel> would be a command to Slack.
        plain = html.escape(without_passwords(text)[:LONGEST_TEXT], quote=False)
        message: dict[str, Any] = {"text": plain, "mrkdwn": False, "xaigate": facts}
        try:
            answer = requests.post(self.url, json=message, timeout=SECONDS_TO_ANSWER, allow_redirects=False)
        except (requests.RequestException, ValueError) as error:
            raise ServiceFailed(f"The webhook could not be reached ({type(error).__name__}).") from None
        if answer.status_code >= 300:
            raise ServiceFailed(f"The webhook answered {answer.status_code}.")
