"""All the text in a file, whatever it is wrapped in. DVC's files have no suffixes, so kinds are told by content."""

import base64
import html
import io
import re
import sqlite3
import zipfile
from contextlib import closing
from urllib.parse import unquote

import numpy as np
import pyarrow.parquet
from PIL import Image


def texts(content):
    """Yields (kind, text)."""
    raw = content.decode("latin-1")
    yield "bytes", raw.replace("\0", "")  # which also bares UTF-16 and UTF-32
    if content.startswith(b"PAR1"):
        table = pyarrow.parquet.read_table(io.BytesIO(content))
        yield "parquet", f"{table.to_pydict()} {table.schema.metadata}"
    elif content.startswith(b"PK\3\4"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from (("zip", text) for _, text in texts(archive.read(name)))
    elif content.startswith(b"\x93NUMPY"):
        yield "npy", str(array.tolist()) if (array := np.load(io.BytesIO(content))).dtype.kind in "SU" else ""
    elif content.startswith(b"SQLite format 3"):
        with closing(sqlite3.connect(":memory:")) as store:
            store.deserialize(content)
            yield "sqlite", "\n".join(store.iterdump())
    elif content.startswith(b"\x89PNG"):
        yield "png", str(Image.open(io.BytesIO(content)).text)
    elif content.lstrip().startswith(b"<"):
        yield "html", unquote(html.unescape(raw))
        for embedded in re.findall(r";base64,([A-Za-z0-9+/=]+)", html.unescape(raw)):
            yield from (("html", text) for _, text in texts(base64.b64decode(embedded)))


def search(pattern, *places):
    """The files that hold `pattern` in their name or content, and the kinds of content that were looked into."""
    found, kinds = set(), set()
    for file in (file for place in places for file in (place, *place.rglob("*")) if file.is_file()):
        for kind, text in (("name", str(file)), *texts(file.read_bytes())):
            kinds.add(kind)
            if re.search(pattern, text, re.IGNORECASE):
                found.add(file)
    return found, kinds
