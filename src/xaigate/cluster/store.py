"""Folders between driver and workers. Each is one tar file, so it is whole or absent on any file system."""

import tarfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import fsspec

from xaigate.errors import BadInput, ServiceFailed, XaigateError, disk_errors, without_passwords
from xaigate.steps.folders import produce

BLOCK = 2**20


class Store:
    def __init__(self, url: str) -> None:
        self.url = url if "://" in url else str(Path(url).expanduser().resolve())
        try:
            self._files, root = fsspec.core.url_to_fs(self.url)
        except (ValueError, ImportError, OSError) as error:
            raise BadInput(without_passwords(f"ray.store={url} cannot be opened: {error}")) from None
        self._root = root.rstrip("/")

    def has(self, key: str) -> bool:
        with self._errors():
            self._files.invalidate_cache()
            try:
                return bool(self._files.info(self._path(key)))  # `exists` would take any failure for a no
            except FileNotFoundError:
                return False

    def put(self, key: str, files: Mapping[str, Path]) -> None:
        """`files` gives each one's name in the folder. Of several writers, the last wins."""
        partial = f"{self._path(key)}.{uuid.uuid4().hex}.partial"
        with self._errors():
            try:
                with self._create(partial) as stream, tarfile.open(fileobj=stream, mode="w|", bufsize=BLOCK) as archive:
                    for name, path in files.items():
                        with path.open("rb") as file:  # measured once open: a checkpoint may be replaced meanwhile
                            member = tarfile.TarInfo(name)
                            member.size = file.seek(0, 2)
                            file.seek(0)
                            archive.addfile(member, file)
                self._files.mv(partial, self._path(key))
            except BaseException:
                with suppress(Exception):
                    self._files.rm_file(partial)
                raise

    def get(self, key: str, folder: Path) -> Path:
        """Unless `folder` is there already."""

        def unpack(partial: Path) -> None:
            with self._files.open(self._path(key)) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
                archive.extractall(partial, filter="data")

        with self._errors():
            return produce(folder, unpack)

    def remove(self, key: str) -> None:
        with self._errors(), suppress(FileNotFoundError):
            self._files.rm_file(self._path(key))

    def _path(self, key: str) -> str:
        return f"{self._root}/{key}.tar"

    def _create(self, path: str) -> IO[bytes]:
        try:
            return self._files.open(path, "wb")
        except FileNotFoundError:  # only now, since on S3 making folders would create a misspelt bucket
            self._files.makedirs(path.rpartition("/")[0], exist_ok=True)
            return self._files.open(path, "wb")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            with disk_errors("to ray.store"):
                yield
        except XaigateError:
            raise
        except Exception as error:  # each file system has its own
            raise ServiceFailed(without_passwords(f"The store {self.url} failed: {error!r}")) from error


def files_in(folder: Path) -> dict[str, Path]:
    """By their names in it."""
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
