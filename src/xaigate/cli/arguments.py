"""What the commands have in common on the way in."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from xaigate.config.settings import Settings

Words = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Settings; see docs/settings.md.")]
Model = Annotated[str, typer.Argument(help="models:/NAME/VERSION, runs:/ID, a bundle folder or an ONNX file.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]


def split_words(words: list[str] | None) -> tuple[list[str], dict[str, Any]]:
    """Plain arguments, such as files, and the settings among them."""
    from xaigate.config.overrides import parse_overrides

    plain: list[str] = []
    settings: list[str] = []
    for word in words or []:
        is_value = bool(settings) and re.fullmatch(r"--[^=]+", settings[-1])
        is_setting = word.startswith("--") or (re.match(r"[\w.-]+=", word) and not Path(word).is_file())
        (settings if is_value or is_setting else plain).append(word)
    return plain, parse_overrides(settings)


def settings_of(words: list[str] | None) -> "Settings":
    from xaigate.config.overrides import parse_overrides
    from xaigate.config.settings import load_settings

    return load_settings(parse_overrides(words or []))
