"""Which of a folder's files are images, and which are masks."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from xaigate.data.images import read_image, starts_like_an_image
from xaigate.data.layout.names import (
    FILLER_WORDS,
    IMAGE_EXTENSIONS,
    IMAGE_WORDS,
    LESION_WORDS,
    MASK_WORDS,
    ORGAN_WORDS,
    SPLIT_WORDS,
    extension,
    folded,
    folder_of,
    mask_kind,
    matching,
    without_extension,
    words,
)
from xaigate.data.listing import Listing, list_files
from xaigate.data.settings import DataSettings
from xaigate.errors import BadInput, require

OTHER_EXTENSIONS = frozenset({"csv", "tsv", "txt", "xlsx", "xls", "json", "xml", "md", "pdf", "zip", "yaml", "yml"})
MASK_VOCABULARY = MASK_WORDS | LESION_WORDS | ORGAN_WORDS
SUFFIX = re.compile(rf"(?:[ _.-]+(?:{'|'.join(sorted(MASK_VOCABULARY | {'other'}))}))+[ _-]?\d*$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class MaskFile:
    """`kind` is lesion, organ or plain; `image` is the path without its suffix and extension."""

    path: str
    kind: str
    image: str


def image_files(paths: Iterable[str | Path]) -> list[Path]:
    """The given files, and the images under the given folders without their masks."""
    found = []
    for path in map(Path, paths):
        require(path.exists(), f"{path} does not exist.")
        if path.is_dir():
            listing = list_files(path)
            images, _ = sort_files(listing, DataSettings())
            require(images, f"{path} holds no PNG, JPEG, TIFF, BMP or DICOM images.")
            found += [path / image for image in images]
        else:
            found.append(path)
    return list(dict.fromkeys(found))


def sort_files(listing: Listing, settings: DataSettings) -> tuple[list[str], list[MaskFile]]:
    """The images and the masks."""
    pictures = [path for path in listing.files if _is_picture(listing.root, path)]
    kinds = _kinds_by_folder(listing.root, pictures)
    for outlined, patterns in (("lesion", settings.lesion_folders), ("organ", settings.organ_folders)):
        kinds |= dict.fromkeys(matching(pictures, patterns, f"{outlined}_folders"), outlined)
    stems = {folded(without_extension(path).rpartition("/")[2]) for path in pictures if path not in kinds}
    images, masks = [], []
    for path in pictures:
        name, kind = without_extension(path), kinds.get(path)
        if not (kind and folded(name.rpartition("/")[2]) in stems):
            name, said = _without_suffix(name, stems, settings)
            kind = kind if said in (None, "plain") and kind else said
        if kind:
            masks.append(MaskFile(path, kind, name))
        else:
            images.append(path)
    return images, masks


def _is_picture(root: Path, path: str) -> bool:
    ending = extension(path)
    return ending in IMAGE_EXTENSIONS or (ending not in OTHER_EXTENSIONS and starts_like_an_image(root / path))


def _without_suffix(name: str, stems: set[str], settings: DataSettings) -> tuple[str, str | None]:
    """The name of the image that `name` is a mask of, and the mask's kind; or `name` and None."""
    for kind, suffixes in (("organ", settings.organ_suffixes), ("lesion", settings.lesion_suffixes)):
        for suffix in suffixes:
            if match := re.search(rf"(?<=[^/]){re.escape(without_extension(suffix))}[ _-]?\d*$", name, re.IGNORECASE):
                return name[: match.start()], kind
    if not (match := SUFFIX.search(name)):
        return name, None
    for cut in reversed([match.start() + gap.start() for gap in re.finditer(r"[ _.-]+(?=\D)", match[0])]):
        if folded(name[:cut].rpartition("/")[2]) in stems:
            return name[:cut], "lesion" if "other" in words(name[cut:]) else mask_kind(name[cut:])
    # With no image of its own, `scan_tumor_1` is an image, but `scan_mask` is a stray mask.
    return (name[: match.start()], mask_kind(match[0])) if MASK_WORDS & set(words(match[0])) else (name, None)


def _kinds_by_folder(root: Path, pictures: list[str]) -> dict[str, str]:
    """The kind of each file in a mask folder. The innermost folder that speaks of images or of masks decides."""
    by_folder: dict[str, list[str]] = {}
    for path in pictures:
        by_folder.setdefault(folder_of(path), []).append(path)

    @cache
    def holds_masks(folder: str) -> bool:
        said = set(words(folder.rpartition("/")[2]))
        if not said & (MASK_WORDS | {"labels", "annotations"}):
            return False
        inside = [path for path in pictures if path.startswith(f"{folder}/")] if folder not in by_folder else []
        if len(inside) == len(pictures):
            return False
        if said <= MASK_VOCABULARY | IMAGE_WORDS | SPLIT_WORDS.keys():
            return True
        # `Br35H-Mask-RCNN` holds scans and `HAM10000_segmentations` holds masks: only the pixels tell.
        inside = inside or by_folder[folder]
        return all(_looks_like_a_mask(root / path) for path in inside[:: 1 + len(inside) // 5])

    kinds: dict[str, str] = {}
    for folder, paths in by_folder.items():
        below = ""
        for parent in _innermost_first(folder):
            name = parent.rpartition("/")[2]
            if holds_masks(parent):
                kind = mask_kind(name)
                # In masks/lung, the subfolder says what is outlined, unless images have it too, as a class.
                if kind == "plain" and set(words(below)) <= ORGAN_WORDS and not _is_class(below, parent, by_folder):
                    kind = mask_kind(below)
                kinds |= dict.fromkeys(paths, kind)
                break
            if IMAGE_WORDS & set(words(name)) and set(words(name)) <= FILLER_WORDS:
                break
            below = name
    return kinds


def _is_class(name: str, mask_folder: str, folders: Iterable[str]) -> bool:
    return not name or any(f"/{name}/" in f"/{other}/" and not other.startswith(mask_folder) for other in folders)


def _innermost_first(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = folder_of(folder)


def _looks_like_a_mask(path: Path) -> bool:
    try:
        pixels = read_image(path).max(axis=-1)
    except BadInput:
        return True  # It is reported later, with the other unreadable files.
    commonest = np.sort(np.bincount(pixels.ravel()))[-8:]
    return bool(commonest.sum() >= 0.95 * pixels.size)
