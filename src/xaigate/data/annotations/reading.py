"""An annotation file of any supported format, told by its content."""

import json
from pathlib import Path

from xaigate.data.annotations.coco import is_coco, read_coco
from xaigate.data.annotations.labelme import is_labelme, read_labelme
from xaigate.data.annotations.shapes import Drawing
from xaigate.data.annotations.via import is_via, read_via, read_via_rows, via_header
from xaigate.data.tables import read_rows, require_small
from xaigate.errors import BadInput

JSON_FORMATS = ((is_coco, read_coco), (is_labelme, read_labelme), (is_via, read_via))


def read_annotations(path: Path) -> list[Drawing] | None:
    """None if the file is well formed but is not from VIA, COCO or LabelMe."""
    require_small(path)
    rows = [] if path.suffix.lower() == ".json" else read_rows(path)
    try:
        if path.suffix.lower() != ".json":
            header = via_header(rows)
            return read_via_rows(rows, header) if header else None
        document = json.loads(path.read_bytes())
        return next((read(document) for recognises, read in JSON_FORMATS if recognises(document)), None)
    except KeyError as error:
        raise BadInput(f"{path}: an annotation lacks the field {error}.") from error
    except (OSError, ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise BadInput(f"{path} is not a valid annotation file: {error}") from error
