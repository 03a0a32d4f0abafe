"""Users' own code, named by import path."""

import ast
import hashlib
import importlib.util
import pkgutil
import site
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from xaigate.errors import BadInput


def is_import_path(name: object) -> bool:
    """`module.name` or `module:name`, as opposed to one of xaigate's short names."""
    return isinstance(name, str) and ("." in name or ":" in name)


def resolve(path: str, setting: str) -> Any:
    """What `module.name` names, among the installed packages or else in the working folder."""
    _search_working_folder()
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise BadInput(f"{setting} names {path}, which cannot be imported: {error}") from error


def source_files(paths: Iterable[str]) -> list[Path]:
    """The modules that these import paths name, and those of the same project that they import, however deep."""
    _search_working_folder()
    return sorted({file for path in paths for file in _project_files(path.replace(":", "."))})


def source_digests(paths: Iterable[str]) -> dict[str, str]:
    """For each of the import paths that leads out of xaigate, whose own code has a digest already."""
    return {path: digest for path in paths if (digest := _source_digest(path, Path.cwd()))}


@cache  # a process keeps running the code that it loaded, whatever is edited meanwhile
def _source_digest(path: str, working_folder: Path) -> str | None:
    contents = [file.read_bytes() for file in source_files([path])]
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:32] if contents else None


def _search_working_folder() -> None:
    # Last, so that a file there cannot shadow a library.
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)


def _project_files(dotted: str) -> set[Path]:
    top = dotted.partition(".")[0]
    spec = importlib.util.find_spec(top) if top not in ("", "xaigate") else None
    if spec is None:
        return set()
    root = Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).parent
    installed = str(root) in (*site.getsitepackages(), site.getusersitepackages())
    found: set[Path] = set()
    pending = [dotted.split(".")]
    while pending:
        parts = pending.pop()
        # An installed package's neighbours are libraries, not parts of it.
        if parts[0] == "xaigate" or (installed and parts[0] != top):
            continue
        for depth in range(1, len(parts) + 1):
            stem = root.joinpath(*parts[:depth])
            for file in (stem.with_name(f"{stem.name}.py"), stem / "__init__.py"):
                if file.is_file() and file not in found:
                    found.add(file)
                    pending += _imports(file, file.parent.relative_to(root).parts)
    return found


def _imports(file: Path, package: tuple[str, ...]) -> Iterator[list[str]]:
    """The parts of every name that the file imports, inside functions too."""
    try:
        tree = ast.parse(file.read_bytes(), file)
    except SyntaxError as error:
        raise BadInput(f"{file} is not valid Python: {error}") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ([*start, *module, alias.name] for alias in node.names)
