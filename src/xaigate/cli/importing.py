"""The command that brings in a model trained elsewhere."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated

import typer

from xaigate.cli.arguments import Json, Words
from xaigate.cli.output import show
from xaigate.errors import unknown

PLATFORM_KEYS = ("name", "tracking.name", "tracking.experiment", "workspace", "device")


def import_(
    file: Annotated[Path, typer.Argument(help="An ONNX file, or timm or torchvision weights.")],
    words: Words = None,
    json: Json = False,
) -> None:
    """Register a model trained elsewhere: FILE classes=[a,b] size=224. See docs/importing.md."""
    from xaigate.config.overrides import parse_overrides
    from xaigate.config.settings import load_settings
    from xaigate.config.typed import typed
    from xaigate.models.importing.settings import ImportSettings

    overrides = parse_overrides(words or [])
    valid = [*(field.name for field in fields(ImportSettings)), *PLATFORM_KEYS]
    for key in overrides.keys() - valid:
        raise unknown("setting", key, valid)
    platform = {key: overrides.pop(key) for key in PLATFORM_KEYS if key in overrides}
    settings = load_settings({"tracking.name" if key == "name" else key: value for key, value in platform.items()})
    described = typed(ImportSettings, overrides, "")
    from xaigate.steps.importing import import_model, record_import
    from xaigate.tracking.runs import Tracker

    bundle, assumed = import_model(file, described, settings)
    version = record_import(Tracker(settings.tracking, opened_for="import"), file, described, bundle, assumed)
    signature = bundle.signature
    show(
        {
            "model": version.uri,
            "run_id": version.run_id,
            "bundle": bundle.folder.resolve(),
            "has_weights": bundle.has_weights,
            "assumed": assumed,
            **asdict(signature),
        },
        json,
        f"Classes, in order: {', '.join(signature.classes)}. Images: {signature.preprocessing.size} px.",
        *(f"Assumed: {assumption}" for assumption in assumed),
        f"Model: {version.uri}",
        f"Next: xaigate evaluate {version.uri} data.root=DIR",
    )


COMMANDS = (import_,)
