"""DICOM pixels as a viewer shows them: modality LUT, then VOI window or LUT, then polarity (PS3.3 C.11)."""

import zlib
from typing import BinaryIO

import numpy as np
import pydicom
from PIL import Image, ImageOps
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from xaigate.data.intensity import MAX_PIXELS, require_decodable, to_eight_bits, window_range
from xaigate.data.settings import Window
from xaigate.errors import BadInput, require

PIXEL_ELEMENTS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
MOST_INFLATED_BYTES = 4 * MAX_PIXELS


def decode_dicom(file: BinaryIO, window: Window | None) -> tuple[Image.Image, str, str | None]:
    """The 8-bit image, its photometric interpretation and the patient id."""
    _require_inflatable(file)
    dataset = pydicom.dcmread(file, force=True, defer_size="1 MB")
    # pydicom returns nothing at all for a compressed file that ends early.
    require(len(dataset), "it is a DICOM file that is cut short or damaged")
    require(
        any(element in dataset for element in PIXEL_ELEMENTS),
        f"it is a DICOM file without pixels (modality {dataset.get('Modality') or 'unknown'})",
    )
    require_decodable(dataset.Columns, dataset.Rows, int(dataset.get("NumberOfFrames") or 1))
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
    try:
        values, mode = dataset.pixel_array, str(dataset.PhotometricInterpretation)
    except RuntimeError as error:
        syntax = dataset.file_meta.TransferSyntaxUID.name
        raise BadInput(f"its pixels ({syntax}) are damaged, or no installed decoder reads them") from error
    if mode == "PALETTE COLOR":
        colours = apply_color_lut(values, dataset)[..., :3]
        image = to_eight_bits(colours, (0, 255 if colours.max() <= 255 else 65535))
    elif values.ndim == 3:
        image = to_eight_bits(values, (0, 2**dataset.BitsStored - 1))
    else:
        image = _grey(values, dataset, window)
    patient = str(dataset.get("PatientID") or "").strip()
    return ImageOps.invert(image) if mode == "MONOCHROME1" else image, mode, patient or None


def _require_inflatable(file: BinaryIO) -> None:
    """pydicom inflates a deflated file whole, before its number of pixels can be checked."""
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian:
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while not inflater.eof and (piece := file.read(2**14)):
            size += len(inflater.decompress(piece))
            require(size <= MOST_INFLATED_BYTES, f"it unpacks to more than {MOST_INFLATED_BYTES // 10**6} MB")
    file.seek(0)


def _grey(stored: np.ndarray, dataset: pydicom.Dataset, window: Window | None) -> Image.Image:
    values = apply_modality_lut(stored, _functional_group(dataset, "PixelValueTransformationSequence"))
    if window:
        return to_eight_bits(values, window_range(window))
    voi = _functional_group(dataset, "FrameVOILUTSequence")
    if voi.get("VOILUTSequence"):
        depth = voi.VOILUTSequence[0].LUTDescriptor[2]
        return to_eight_bits(apply_voi(values.round().astype(np.int32), voi), (0, 2**depth - 1))
    centre, width = _first(voi.get("WindowCenter")), _first(voi.get("WindowWidth"))
    if centre is None or not width:
        return to_eight_bits(values, (0, 255) if values.dtype == np.uint8 else None)
    function = voi.get("VOILUTFunction")
    if function == "SIGMOID":
        return to_eight_bits(np.tanh(2 * (values - centre) / width), (-1, 1))
    if function == "LINEAR_EXACT":
        return to_eight_bits(values, (centre - width / 2, centre + width / 2))
    return to_eight_bits(values, window_range((centre, width)))


def _functional_group(dataset: pydicom.Dataset, sequence: str) -> pydicom.Dataset:
    """Enhanced images keep their rescale and window in a functional group; others at the top level."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if dataset.get(groups) and dataset[groups][0].get(sequence):
            return dataset[groups][0][sequence][0]
    return dataset


def _first(value: float | MultiValue | None) -> float | None:
    value = value[0] if isinstance(value, MultiValue) else value
    return None if value is None else float(value)
