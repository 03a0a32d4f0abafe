"""A step's output is one folder, named by its fingerprint, that appears whole or not at all."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from xaigate.durable import publish
from xaigate.errors import BadInput, disk_errors, require
from xaigate.locks import exclusive

PACKAGE = Path(__file__).parents[1]
RECORD = "step.json"
FORMAT_VERSION = 1

only_looking = ContextVar("only_looking", default=False)  # a step whose folder is absent then raises NotYet


class NotYet(Exception):
    """A step was only looked for, and has still to run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder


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


def produce(folder: Path, write: Callable[[Path], object]) -> Path:
    """Have `write` fill `folder`, unless it is there already."""
    if folder.exists():
        return folder
    with disk_errors(folder), exclusive(folder.with_name(f".{folder.name}.lock"), f"is making {folder}"):
        if not folder.exists():
            partial = folder.with_name(f".{folder.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                write(partial)
                publish(partial, folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


def copy_whole(source: Path, folder: Path) -> Path:
    """Put a copy of `source` in the place of `folder`. No reader ever finds half of either."""
    if folder.exists():
        discarded = folder.with_name(f".{folder.name}.discarded")
        shutil.rmtree(discarded, ignore_errors=True)
        shutil.rmtree(folder.rename(discarded))
    return produce(folder, lambda partial: shutil.copytree(source, partial, dirs_exist_ok=True))


def run_step(workspace: Path, step: str, inputs: Any, write: Callable[[Path], None]) -> Path:
    """Produce the folder for these inputs. It records them, so a copy elsewhere still knows its fingerprint."""
    fingerprint = digest_of(inputs)
    folder = workspace / step / fingerprint
    if only_looking.get() and not folder.exists():
        raise NotYet(folder)

    def write_with_record(partial: Path) -> None:
        write(partial)
        write_json(partial / RECORD, {"format_version": FORMAT_VERSION, "fingerprint": fingerprint, "inputs": inputs})

    fingerprint_of(produce(folder, write_with_record))
    return folder


def fingerprint_of(folder: Path) -> str:
    """Refuses a folder that this xaigate cannot read."""
    return read_record(folder / RECORD, of=folder)["fingerprint"]


def read_record(path: Path, of: Path) -> dict[str, Any]:
    """A JSON file that says which format the file or folder `of` has. One that does not say has the first."""
    try:
        record = read_json(path)
        newer = record.get("format_version", 1) > FORMAT_VERSION
    except (FileNotFoundError, ValueError, AttributeError, TypeError) as error:
        raise BadInput(f"{path} is missing or damaged. Remove {of}, and the next run makes it again.") from error
    require(
        not newer,
        f"{of} has format {record.get('format_version')}; this xaigate reads up to {FORMAT_VERSION}. Upgrade xaigate.",
    )
    return record


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: Any) -> None:
    path.write_text(to_json(value), encoding="utf-8")


def to_json(value: Any) -> str:
    """Strict JSON: NaN becomes null."""
    return json.dumps(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None), indent=2) + "\n"
