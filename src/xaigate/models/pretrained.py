"""Pretrained weights on the user's own disk."""

import shlex
from pathlib import Path

from xaigate.errors import BadInput
from xaigate.models.settings import ModelSettings

HUB_FILE = "model.safetensors"


def weights_file(settings: ModelSettings) -> Path | None:
    """The file that model.weights names, or this architecture's in the folder that it names."""
    if settings.weights in ("pretrained", "random"):
        return None
    place, name = Path(settings.weights).expanduser(), settings.architecture
    if place.is_file():
        return place
    if not place.is_dir():
        raise BadInput(f"model.weights is 'pretrained', 'random', a file or a folder, and there is no file {place}.")
    for file in (place / f"{name}.safetensors", place / name / HUB_FILE, place / HUB_FILE):
        if file.is_file():
            return file
    raise BadInput(f"{place} holds neither {name}.safetensors nor {name}/{HUB_FILE}. {how_to_fetch(name, place)}")


def how_to_fetch(architecture: str, folder: Path) -> str:
    import timm

    published = timm.get_pretrained_cfg(architecture)
    if published is None or not published.hf_hub_id:
        return f"timm has no pretrained weights for {architecture} on the Hugging Face hub."
    target = shlex.quote(str(folder / architecture))
    return f"Where there is a network, run: hf download {published.hf_hub_id} {HUB_FILE} --local-dir {target}"
