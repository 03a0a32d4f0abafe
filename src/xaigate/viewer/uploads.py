"""An uploaded file's bytes as the model's input. Nothing else of the file is kept, and nothing touches the disk."""

import io
import zlib
from dataclasses import asdict

import numpy as np

from xaigate.data.images import is_dicom, opened, read_image
from xaigate.data.settings import Preprocessing
from xaigate.errors import require
from xaigate.viewer.guard import MOST_UPLOAD_BYTES


def read_upload(content: bytes, preprocessing: Preprocessing) -> np.ndarray:
    require(content, "The file is empty.")
    with opened(content) as file:
        if is_dicom(file):
            _require_inflatable(io.BytesIO(content))
    return read_image(content, **asdict(preprocessing))


def _require_inflatable(file: io.BytesIO) -> None:
    """pydicom inflates a deflated file whole, before its number of pixels can be checked."""
    from pydicom.filereader import read_dataset, read_preamble
    from pydicom.uid import DeflatedExplicitVRLittleEndian

    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian:
        inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(file.read(), MOST_UPLOAD_BYTES + 1)
        require(len(inflated) <= MOST_UPLOAD_BYTES, f"it unpacks to more than {MOST_UPLOAD_BYTES // 2**20} MB")
