"""Self-contained HTML pages: MLflow shows an artifact with inline styles and data URIs, but no files beside it."""

import base64
import io
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def data_uri(picture: "Figure | np.ndarray") -> str:
    """A figure, or a uint8 H×W or H×W×3 array, as the `src` of an image."""
    png = io.BytesIO()
    if isinstance(picture, np.ndarray):
        Image.fromarray(picture).save(png, "PNG")
    else:
        picture.savefig(png, format="png", dpi=110, bbox_inches="tight")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


@cache
def environment() -> Environment:
    """Everything that a template prints is escaped. `data_uri` is there as a filter."""
    pages = Environment(
        loader=PackageLoader("xaigate.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["data_uri"] = data_uri
    return pages


def render(template: str, **context: Any) -> str:
    """Templates extend base.html, and fill its blocks `title` and `content`."""
    return environment().get_template(template).render(context)
