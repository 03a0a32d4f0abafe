"""Writes a new project. It is made and checked in a scratch folder first, so a refusal leaves nothing behind."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xaigate.config.study import Study, load_study
from xaigate.errors import BadInput, require
from xaigate.project.automation import automation
from xaigate.project.configuration import configuration
from xaigate.steps.dvc_file import write_pipeline

DVC_FILES = {
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
}
PRIVATE = ("__pycache__/", ".env", "/.venv/", "/mlflow.db*", "/.mlflow.db*", "/mlruns/")


@dataclass(frozen=True)
class Project:
    folder: Path
    study: str
    written: list[str]


def create_project(folder: Path, overrides: Mapping[str, Any], requirement: str) -> Project:
    """No file is replaced. Ignore files get the lines that they lack."""
    folder = Path(os.path.abspath(folder.expanduser()))  # noqa: PTH100, which would follow links
    require(not folder.is_file(), f"{folder} is a file. Name a folder for the project.")
    require(shutil.which("git"), "A project is a git repository, and git is not installed.")
    overrides = dict(overrides)
    name = str(overrides.pop("name", None) or _name_after(folder))
    require(re.fullmatch(r"\w[\w-]{0,99}", name), f"name may hold up to 100 letters, digits, _ and -, unlike {name!r}.")

    files = configuration(name, folder, overrides) | automation(name, requirement)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        _write(Path(), files)
        write_pipeline(study := load_study(name, {}), [name])
        files["dvc.yaml"] = Path("dvc.yaml").read_text(encoding="utf-8")
        ignored = _ignored(study)
    files |= {path: text for path, text in DVC_FILES.items() if not (folder / path).exists()}

    try:
        taken = [path for path in files if os.path.lexists(folder / path)]
        theirs = [path for path in taken if not _holds(folder / path, files[path])]
        folders = sorted({str(parent) for path in files for parent in Path(path).parents})
        theirs += [path for path in folders if (folder / path).is_file()]
        theirs += [path for path in ignored if (folder / path).is_symlink()]  # git would not read it
        require(
            not theirs,
            f"{folder} already has its own {', '.join(theirs)}. Nothing was written; move them, or name a new folder.",
        )
        folder.mkdir(parents=True, exist_ok=True)
        written = [path for path, lines in ignored.items() if _add_lines(folder / path, lines)]
        _write(folder, new := {path: text for path, text in files.items() if path not in taken})
    except OSError as error:
        raise BadInput(f"Cannot write {error.filename or folder}: {error.strerror}.") from error
    if not (folder / ".git").exists():
        subprocess.run(["git", "init", "--quiet", "--initial-branch=main"], cwd=folder, check=True)
    return Project(folder, name, sorted([*written, *new]))


def _name_after(folder: Path) -> str:
    unaccented = unicodedata.normalize("NFKD", folder.name).encode("ascii", "ignore").decode()
    return re.sub(r"\W+", "-", unaccented).strip("-") or "study"


def _ignored(study: Study) -> dict[str, list[str]]:
    """DVC must see the raw images, to notice a change. As a stage's input they are hashed and never pushed."""
    settings = study.settings()
    data = [Path(path) for path in (settings.data.root, settings.data.prepared) if path]
    inside = [_pattern(path) for path in (Path("outputs"), settings.workspace, *data) if not path.is_absolute()]
    sources = [] if settings.workspace.is_absolute() else [_pattern(settings.workspace / "sources")]
    return {".gitignore": [*PRIVATE, "/dvc_plots/", "*.dcm", *inside], ".dvcignore": [*PRIVATE, *sources]}


def _pattern(path: Path) -> str:
    return "/" + re.sub(r"[][*?\\]| $", r"\\\g<0>", path.as_posix())


def _holds(file: Path, text: str) -> bool:
    return file.is_file() and file.read_bytes() == text.encode()


def _write(folder: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with (folder / path).open("xb") as file:
            file.write(text.encode())


def _add_lines(file: Path, lines: list[str]) -> bool:
    present = file.read_bytes() if file.exists() else b""
    missing = [line for line in dict.fromkeys(map(os.fsencode, lines)) if line not in present.splitlines()]
    if missing:
        with file.open("ab") as end:
            end.write(b"\n" * bool(present) + b"# Private or generated (xaigate).\n" + b"\n".join(missing) + b"\n")
    return bool(missing)
