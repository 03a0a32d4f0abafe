"""What the names of files and folders usually mean."""

import re
import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from xaigate.errors import require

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
LESION_WORDS = frozenset(
    {"lesion", "lesions", "infection", "infections", "tumor", "tumors", "tumour", "tumours", "nodule", "mass"}
)
IMAGE_WORDS = frozenset({"image", "images", "img", "imgs", "jpegimages", "scans"})
FILLER_WORDS = frozenset({"set", "data", "dataset", "split"}) | IMAGE_WORDS
HEALTHY_CLASSES = frozenset({"normal", "healthy", "no", "notumor", "nofinding", "control"})


def folded(text: str) -> str:
    """Names are compared without regard to letter case, or to how Unicode spells accents and widths."""
    return unicodedata.normalize("NFKC", text).casefold()


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`lungMasks`, `Lung masks` and `lung_masks` all give (lung, masks)."""
    spaced = folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return tuple(re.findall(r"[^\W\d_]+|\d+", re.sub("ground.?truth", "groundtruth", spaced)))


def extension(path: str) -> str:
    _, dot, ending = path.rpartition("/")[2].rpartition(".")
    return ending.lower() if dot else ""


def without_extension(path: str) -> str:
    """Only an image's extension is removed, since names hold other dots."""
    return path.rpartition(".")[0] if extension(path) in IMAGE_EXTENSIONS else path


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def split_named(name: str) -> str | None:
    """The split that a folder or a cell stands for, when it says nothing else."""
    rest = [word for word in words(name) if word not in FILLER_WORDS]
    return SPLIT_WORDS.get(rest[0]) if len(rest) == 1 else None


def split_mentioned(path: str) -> str | None:
    """The one split that a file's name speaks of, as in `trainCT_COVID.txt`."""
    splits = {SPLIT_WORDS[word] for word in words(path.rpartition("/")[2]) if word in SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None


def mask_kind(name: str) -> str:
    """What a mask of this name outlines: `lesion`, `organ`, or `plain` if it does not say."""
    said = set(words(name))
    return "lesion" if said & LESION_WORDS else "organ" if said & ORGAN_WORDS else "plain"


def matching(files: Iterable[str], patterns: Iterable[str], setting: str | None = None) -> list[str]:
    """The files that a name or glob pattern selects, by their own path or a folder's, at any depth.

    If the `setting` is named, each of its patterns must select something.
    """
    files = list(files)
    selected: set[str] = set()
    for pattern in patterns:
        wanted = folded(pattern).removeprefix("./").strip("/")
        found = [
            file
            for file in files
            if f"/{wanted}/" in (path := f"/{folded(file)}/") or fnmatchcase(path, f"*/{wanted}/*")
        ]
        require(found or not setting, f"data.{setting} names {pattern!r}, which matches no file under data.root.")
        selected.update(found)
    return sorted(selected)
