"""A step's output is one folder, named by its fingerprint, that appears whole or not at all."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from xaigate.errors import require

PACKAGE = Path(__file__).parents[1]
RECORD = "step.json"
FORMAT_VERSION = 1


def digest_of(value: Any) -> str:
    """32 hex digits of anything that JSON can hold; MLflow takes digests of at most 36 characters."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def files_digest(paths: Iterable[Path]) -> str:
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest_of(digests)


@cache
def code_digest(sources: tuple[str, ...], libraries: tuple[str, ...]) -> str:
    """What a step's result depends on in code. `sources` are glob patterns inside the package."""
    files = sorted(path for pattern in sources for path in PACKAGE.glob(pattern) if path.is_file())
    return digest_of([files_digest(files), [version(library) for library in libraries]])


def produce(folder: Path, write: Callable[[Path], None]) -> Path:
    """Have `write` fill `folder`, unless it is there already."""
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not folder.exists():
            partial = folder.with_name(f".{folder.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                write(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


def run_step(workspace: Path, step: str, inputs: Any, write: Callable[[Path], None]) -> Path:
    """Produce the folder for these inputs. It records them, so a copy elsewhere still knows its fingerprint."""
    fingerprint = digest_of(inputs)

    def write_with_record(folder: Path) -> None:
        write(folder)
        write_json(folder / RECORD, {"format_version": FORMAT_VERSION, "fingerprint": fingerprint, "inputs": inputs})

    return produce(workspace / step / fingerprint, write_with_record)


def fingerprint_of(folder: Path) -> str:
    record = read_json(folder / RECORD)
    require(
        record["format_version"] <= FORMAT_VERSION,
        f"{folder} has format {record['format_version']}; this xaigate reads up to {FORMAT_VERSION}.",
    )
    return record["fingerprint"]


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: Any) -> None:
    path.write_text(to_json(value), encoding="utf-8")


def to_json(value: Any) -> str:
    """Strict JSON: NaN becomes null."""
    return json.dumps(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None), indent=2) + "\n"
