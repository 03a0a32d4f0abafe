"""A verdict for machines and for people: JSON, JUnit XML, Markdown, a model card and the per-image scores."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from xaigate.errors import BadInput
from xaigate.release.gate.card import model_card
from xaigate.release.gate.policy import Policy
from xaigate.release.gate.verdict import Verdict
from xaigate.steps.folders import to_json

JSON, JUNIT, MARKDOWN, CARD, SCORES = FILES = (
    "verdict.json",
    "verdict.xml",
    "verdict.md",
    "model_card.html",
    "scores.parquet",
)
COLUMNS = ("check", "status", "value (interval)", "limit", "images", "detail")


@dataclass(frozen=True)
class Ruling:
    """A verdict, with what it was asked for."""

    name: str
    model: str
    verdict: Verdict
    policy: Policy
    override: str | None = None

    @property
    def overridden(self) -> str | None:
        """The override's reason, if one was needed. An idle one would only exempt the model from later checks."""
        return None if self.verdict.passed else self.override

    @property
    def outcome(self) -> str:
        return "passed" if self.verdict.passed else "overridden" if self.overridden else "refused"

    @property
    def summary(self) -> list[str]:
        """Sentences that say what did not pass."""
        lines = []
        for status, word in (("fail", "Failed"), ("inconclusive", "Inconclusive"), ("waived", "Waived")):
            if names := [check.name for check in self.verdict.checks if check.status == status]:
                lines.append(f"{word}: {', '.join(names)}.")
        return [*lines, f"Override: {self.overridden}"] if self.overridden else lines or ["Every check passed."]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        """Text under COLUMNS."""
        return [
            (
                check.name,
                check.status,
                _figure(check.value)
                + ("" if check.low is None else f" ({_figure(check.low)} to {_figure(check.high)})"),
                _figure(check.limit),
                _figure(check.images),
                check.detail,
            )
            for check in self.verdict.checks
        ]

    @property
    def bound_to(self) -> dict[str, str]:
        verdict = self.verdict
        digests = {"bundle": verdict.bundle_digest, "data": verdict.data_digest, "policy": verdict.policy_digest}
        return digests | {"seed": str(verdict.seed)}

    def to_json(self) -> dict[str, Any]:
        asked = {"name": self.name, "model": self.model, "override": self.overridden}
        return asked | self.verdict.to_json() | {"policy": self.policy.to_json()}


def clear_files(folder: Path) -> None:
    """If the gate then crashes, CI must not find the last run's pass."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in FILES:
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"The verdict cannot be written to {folder}: {error.strerror}.") from error


def write_files(ruling: Ruling, folder: Path, *, images: bool = True) -> list[Path]:
    texts = {
        JSON: to_json(ruling.to_json()),
        JUNIT: junit(ruling),
        MARKDOWN: markdown(ruling),
        CARD: model_card(ruling, images),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    assert ruling.verdict.evidence is not None
    ruling.verdict.evidence.table().to_parquet(folder / SCORES)
    return [folder / name for name in FILES]


def junit(ruling: Ruling) -> str:
    """A test case for each check. An inconclusive one is a failure too, since it refuses the model."""
    checks = ruling.verdict.checks
    suite = ElementTree.Element(
        "testsuite",
        name=f"xaigate gate: {ruling.name}",
        tests=str(len(checks)),
        failures=str(sum(not check.holds for check in checks)),
        errors="0",
        skipped=str(sum(check.status == "waived" for check in checks)),
    )
    properties = ElementTree.SubElement(suite, "properties")
    for name, value in ({"model": ruling.model, "override": ruling.overridden} | ruling.bound_to).items():
        if value:
            ElementTree.SubElement(properties, "property", name=name, value=_printable(value))
    for check, (name, status, value, limit, _, detail) in zip(checks, ruling.rows, strict=True):
        case = ElementTree.SubElement(suite, "testcase", classname=f"gate.{ruling.name}", name=_printable(name))
        message = _printable(detail if check.value is None else f"{value}, limit {limit}. {detail}")
        if status == "pass":
            ElementTree.SubElement(case, "system-out").text = message
        elif status == "waived":
            ElementTree.SubElement(case, "skipped", message=message)
        else:
            ElementTree.SubElement(case, "failure", type=status, message=message)
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def markdown(ruling: Ruling) -> str:
    def line(cells: list[str] | tuple[str, ...]) -> str:
        return f"| {' | '.join(cells)} |"

    table = [line(COLUMNS), line(["---"] * len(COLUMNS))]
    for name, status, *rest in ruling.rows:
        table.append(line([_plain(name), status if status == "pass" else f"**{status}**", *map(_plain, rest)]))
    paragraphs = [
        f"### Gate {ruling.outcome}: {_plain(ruling.model)} as champion of {_plain(ruling.name)}",
        *map(_plain, ruling.summary),
        "\n".join(table),
        ", ".join(f"{name} `{value}`" for name, value in ruling.bound_to.items()),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _figure(value: float | None) -> str:
    if value is None:
        return "–"
    return str(value) if isinstance(value, int) else f"{value:.3f}" if not 0 < abs(value) < 5e-4 else f"{value:.0e}"


def _printable(text: str) -> str:
    """One line, and nothing that XML forbids."""
    return "".join(character if character.isprintable() else " " for character in text)


def _plain(text: str) -> str:
    """Users' text as text. GitHub makes mentions and links even of escaped characters, so a word joiner parts those."""
    escaped = re.sub(r"[\\`*\[\]<>|~&$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _printable(text))
    return re.sub(r"[@#]|:(?=//)|www(?=\.)", r"\g<0>&#8288;", escaped)
