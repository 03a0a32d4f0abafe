"""Where pretrained weights come from: the user's own file or folder, the hub's cache, or else the hub."""

import shlex
from pathlib import Path
from typing import Any

from xaigate.errors import BadInput, ServiceFailed
from xaigate.models.settings import ModelSettings

HUB_FILE = "model.safetensors"
PATIENCE = 30  # seconds, for the hub's first answer


def weights_file(settings: ModelSettings) -> Path | None:
    """The file that model.weights names, or this architecture's in the folder that it names."""
    if settings.weights in ("pretrained", "random"):
        return None
    place, name = Path(settings.weights).expanduser(), settings.architecture
    if place.is_file():
        return place
    if not place.is_dir():
        raise BadInput(f"model.weights is 'pretrained', 'random', a folder or a file, and there is no file {place}.")
    for file in (place / f"{name}.safetensors", place / name / HUB_FILE, place / HUB_FILE):
        if file.is_file():
            return file
    raise BadInput(f"{place} holds neither {name}.safetensors nor {name}/{HUB_FILE}. {_how_to_fetch(name, place)}")


def weights_options(settings: ModelSettings) -> dict[str, Any]:
    """For timm.create_model. Left to itself, timm asks the hub even for weights that it has."""
    file = _cached(settings.architecture) if settings.weights == "pretrained" else weights_file(settings)
    return {"pretrained": settings.weights != "random", "pretrained_cfg_overlay": {"file": str(file)} if file else None}


def _cached(architecture: str) -> str | None:
    """None if timm must download them, once it is clear that it can: its client retries for most of a minute."""
    import huggingface_hub as hub

    if not (repository := _repository(architecture)):
        return None
    if isinstance(file := hub.try_to_load_from_cache(repository, HUB_FILE), str):
        return file
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, HUB_FILE), timeout=PATIENCE)
    except hub.errors.HfHubHTTPError:
        return None  # it answers; the weights may have another format
    except Exception as error:  # its HTTP library changes between releases
        if isinstance(hub.try_to_load_from_cache(repository, "pytorch_model.bin"), str):
            return None
        raise ServiceFailed(
            f"The pretrained weights of {architecture} must be downloaded, and the Hugging Face hub cannot be reached "
            f"({type(error).__name__}). {_how_to_fetch(architecture, Path('weights'))}\n"
            "Then bring that folder here and give model.weights=weights."
        ) from error
    return None


def _repository(architecture: str) -> str | None:
    import timm

    published = timm.get_pretrained_cfg(architecture)
    return published.hf_hub_id if published and not published.hf_hub_filename else None


def _how_to_fetch(architecture: str, folder: Path) -> str:
    if not (repository := _repository(architecture)):
        return f"Save timm's weights for {architecture} there under the first name."
    target = shlex.quote(str(folder / architecture))
    return f"Where there is a network, run: hf download {repository} {HUB_FILE} --local-dir {target}"
