"""The one path from a file to pixels, for training, explaining and serving alike."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from xaigate.data.geometry import crop_centre, fit, turn
from xaigate.data.intensity import MAX_PIXELS, require_decodable, to_eight_bits, window_range
from xaigate.data.settings import Aspect, Window
from xaigate.errors import BadInput

Source = str | Path | bytes
FORMATS = ("PNG", "JPEG", "TIFF", "BMP")
DEEP_MODES = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")


@dataclass(frozen=True)
class Decoded:
    """`image` is upright, at full size, in mode L if it has no colour and else RGB. The rest describes the file."""

    image: Image.Image
    format: str
    mode: str
    orientation: int = 1
    patient: str | None = None


def read_image(
    source: Source,
    size: int | None = None,
    *,
    aspect: Aspect = "stretch",
    window: Window | None = None,
    resize: int | None = None,
) -> np.ndarray:
    """A PNG, JPEG, TIFF, BMP or DICOM file as uint8, H×W×3; `size=None` keeps its size.

    `window` is (centre, width), for DICOM and other images of more than 8 bits. With `resize`, the image is brought to
    that size first and `size` is cut from its centre.
    """
    return crop_centre(np.array(fit(decode(source, window).image, resize or size, aspect).convert("RGB")), size)


def decode(source: Source, window: Window | None = None) -> Decoded:
    with opened(source) as file:
        if is_dicom(file):
            from xaigate.data.dicom import decode_dicom

            image, mode, patient = decode_dicom(file, window)
            return Decoded(without_needless_colour(image), "DICOM", mode, patient=patient)
        raster, orientation = open_raster(file)
        if (deep := deep_pixels(raster, file)) is not None:
            image = without_needless_colour(to_eight_bits(deep, window_range(window) if window else None))
        else:
            image = without_needless_colour(over_black(raster))
        return Decoded(turn(image, orientation), str(raster.format), raster.mode, orientation)


@contextmanager
def opened(source: Source) -> Iterator[BinaryIO]:
    """The file to decode. Any fault while it is open becomes a BadInput that names it."""
    name = "The image" if isinstance(source, bytes) else source
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            yield file
    except UnidentifiedImageError as error:
        raise BadInput(f"{name}: it is not a PNG, JPEG, TIFF, BMP or DICOM file") from error
    except Image.DecompressionBombError as error:
        raise BadInput(f"{name}: it has more pixels than the limit of {MAX_PIXELS:,}; scale it down") from error
    except Exception as error:  # Decoders report a damaged file with errors of every type.
        raise BadInput(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def is_dicom(file: BinaryIO) -> bool:
    head = file.read(132)
    file.seek(0)
    # Old files have no preamble, and open with one of the first tags of group 2 or 8.
    return head[128:] == b"DICM" or (head[:2] in (b"\x02\x00", b"\x08\x00") and head[3:4] == b"\x00")


def starts_like_an_image(path: Path) -> bool:
    """For files whose names do not say, as DICOM files' often do not."""
    try:
        with path.open("rb") as file:
            return is_dicom(file) or file.read(4).startswith((b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*"))
    except OSError:
        return False


def open_raster(file: BinaryIO) -> tuple[Image.Image, int]:
    """The pixels, and the EXIF orientation that is still to be applied to them."""
    raster = Image.open(file, formats=FORMATS)
    # The further frames of a camera's MPO file are previews.
    require_decodable(*raster.size, 1 if raster.format == "MPO" else getattr(raster, "n_frames", 1))
    raster.load()
    return raster, raster.getexif().get(ExifTags.Base.Orientation, 1)


def deep_pixels(raster: Image.Image, file: BinaryIO) -> np.ndarray | None:
    """The values of an image of more than 8 bits a channel, H×W or H×W×3; None for any other."""
    if raster.mode in DEEP_MODES:
        return np.asarray(raster)
    if raster.mode not in ("RGB", "RGBA") or raster.format not in ("PNG", "TIFF"):
        return None
    file.seek(0)
    if ";16" not in str(Image.open(file).tile[0].args):  # only an image that is not yet loaded tells its depth
        return None
    import cv2  # Pillow keeps only the upper byte of deep colour, which leaves 12-bit data almost black

    file.seek(0)
    values = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise BadInput("its 16-bit colour could not be decoded")
    opacity = values[..., 3:] / np.float32(2**16 - 1) if values.shape[2] == 4 else 1
    return values[..., 2::-1] * opacity


def over_black(raster: Image.Image) -> Image.Image:
    """In mode L or RGB, with what is transparent shown as black."""
    if raster.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", raster.size, "black"), raster.convert("RGBA")).convert("RGB")
    return raster if raster.mode in ("L", "RGB") else raster.convert("RGB")


def without_needless_colour(image: Image.Image) -> Image.Image:
    if image.mode == "L":
        return image
    red, green, blue = image.split()
    return red if red.tobytes() == green.tobytes() == blue.tobytes() else image
