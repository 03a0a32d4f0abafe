"""What a questionnaire is made of. Imports stay light, so that a bad setting is refused at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xaigate.config.typed import below, keys_of, typed
from xaigate.errors import BadInput, require, unknown

MOST_QUESTIONS, MOST_CONSENT_BYTES = 50, 100_000
CONSENT = """\
This study asks whether explanations help people to judge the answers of an image classifier. You will see medical \
images, classify some of them, and rate your confidence in the classifier. It is research and gives no medical advice.

It stores your answers with their times, and the age group, education and field that you choose to give. It stores no \
name and no network address.

Some details of the study's design are told only at its end. Taking part is voluntary. You can stop at any time, and \
have your answers erased from this page, at the end too."""


@dataclass(frozen=True)
class ReaderSettings:
    questions: int = 10
    wrong: int | None = None  # the question, from 1, in which the advice is wrong on purpose; the paper's is 6
    consent: Path | None = None  # a text file, in place of CONSENT
    names: dict[str, str] = field(default_factory=dict)  # what readers see in place of a class's code

    def __post_init__(self) -> None:
        require(
            1 <= self.questions <= MOST_QUESTIONS,
            f"readers.questions must be from 1 to {MOST_QUESTIONS}, not {self.questions}.",
        )
        require(
            self.wrong is None or 1 <= self.wrong <= self.questions,
            f"readers.wrong must be a question from 1 to {self.questions}, or null for none, not {self.wrong}.",
        )

    def shown_names(self, classes: Sequence[str]) -> dict[str, str]:
        for name in self.names.keys() - set(classes):
            raise unknown("class in readers.names:", name, classes)
        shown = {name: self.names.get(name, name).strip() for name in classes}
        require(len(set(shown.values()) - {""}) == len(classes), "readers.names must give each class its own name.")
        return shown

    def consent_text(self) -> str:
        if self.consent is None:
            return CONSENT
        try:
            require(self.consent.stat().st_size <= MOST_CONSENT_BYTES, "readers.consent is longer than 100 kB.")
            text = self.consent.read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeDecodeError) as error:
            raise BadInput(f"readers.consent must be a plain text file in UTF-8: {error}") from error
        require(text and "\0" not in text, "readers.consent must be a plain text file in UTF-8, and not empty.")
        return text


def load_readers(overrides: Mapping[str, Any]) -> tuple[ReaderSettings, dict[str, Any]]:
    """The questionnaire's settings, and the overrides that are not its own."""
    own, valid = below(overrides, "readers"), keys_of(ReaderSettings)
    for key in own.keys() - valid:
        raise unknown("setting", f"readers.{key}", (f"readers.{name}" for name in valid))
    rest = {key: value for key, value in overrides.items() if not key.startswith("readers.")}
    return typed(ReaderSettings, own, "readers"), rest
