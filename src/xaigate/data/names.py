"""What the names of files and folders usually mean."""

import re
from functools import lru_cache

IMAGE_EXTENSIONS = frozenset(
    {"png", "jpg", "jpeg", "jpe", "jfif", "tif", "tiff", "bmp", "dcm", "dicom", "ima"}
    # Not supported, but refused by name rather than passed over in silence.
    | {"gif", "webp", "heic", "jp2", "pgm", "ppm", "nii"}
)
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "holdout"), "test"),
}
MASK_WORDS = frozenset({"mask", "masks", "segmentation", "segmentations", "seg", "segs", "gt", "groundtruth"})
ORGAN_WORDS = frozenset({"organ", "organs", "lung", "lungs", "brain", "breast", "liver", "kidney", "heart", "body"})
LESION_WORDS = frozenset({"lesion", "lesions", "infection", "infections", "tumor", "tumour", "nodule", "mass"})
IMAGE_WORDS = frozenset({"image", "images", "img", "imgs", "jpegimages", "scans", "dicom", "png", "jpg"})
FILLER_WORDS = frozenset({"set", "data", "dataset", "split"}) | IMAGE_WORDS


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`lungMasks`, `Lung masks` and `lung_masks` all give (lung, masks)."""
    return tuple(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def is_image(path: str) -> bool:
    return path.rpartition(".")[2].lower() in IMAGE_EXTENSIONS


def without_extension(path: str) -> str:
    """Only an image's extension is removed, since names hold other dots."""
    return path.rpartition(".")[0] if "." in path and is_image(path) else path


def split_named(name: str) -> str | None:
    """The split that a folder or a cell stands for, when it says nothing else."""
    rest = [word for word in words(name) if word not in FILLER_WORDS]
    return SPLIT_WORDS.get(rest[0]) if len(rest) == 1 else None


def mask_kind(name: str, plain: str) -> str | None:
    """`lesion` or `organ` if the name speaks of masks; `plain` if it does not say of what."""
    said = set(words(name))
    if not (said & MASK_WORDS or said >= {"ground", "truth"}):
        return None
    return "lesion" if said & LESION_WORDS else "organ" if said & ORGAN_WORDS else plain
