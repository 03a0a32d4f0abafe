import numpy as np
import pytest
from PIL import Image

from xaigate.data.cases import Notes
from xaigate.data.layout.finding import find_cases
from xaigate.data.listing import list_files
from xaigate.data.settings import DataSettings


@pytest.fixture
def put(tmp_path):
    """Write files under tmp_path: the given text, bytes or array, or else a small image of noise."""
    generator = np.random.default_rng(0)

    def write(*names, content=None):
        for name in names:
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str | bytes):
                path.write_bytes(content.encode() if isinstance(content, str) else content)
            else:
                pixels = generator.integers(0, 256, (16, 16), np.uint8) if content is None else content
                Image.fromarray(pixels).save(path, "PNG")
        return path

    return write


@pytest.fixture
def cases(tmp_path):
    def find(**settings):
        found = find_cases(list_files(tmp_path), DataSettings(root=str(tmp_path), **settings), Notes())
        return {case.path: case for case in found}

    return find
