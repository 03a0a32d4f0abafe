"""A note of each study's last run, from which `xaigate compare` reports again without the raw files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from xaigate.config.settings import load_settings
from xaigate.config.study import load_study
from xaigate.durable import replacing
from xaigate.errors import require
from xaigate.steps.folders import FORMAT_VERSION, fingerprint_of, read_record, write_json
from xaigate.steps.graph import in_order
from xaigate.steps.study import Progress
from xaigate.tracking.runs import Tracker


def remember(progress: Progress, overrides: Mapping[str, Any]) -> None:
    study = progress.study
    note = {
        "format_version": FORMAT_VERSION,
        "file": _movable(study.file),
        "overrides": overrides,
        "folders": {stage: _movable(folder) for stage, folder in progress.folders.items()},
        "failures": progress.failures,
    }
    with replacing(study.settings().workspace / "studies" / f"{study.name}.json") as partial:
        write_json(partial, note)


def recall(name: str | None, overrides: Mapping[str, Any]) -> Progress:
    """Without a name, the study that ran last."""
    workspace = load_settings({key: value for key, value in overrides.items() if key == "workspace"}).workspace
    notes = [note for note in workspace.glob("studies/*.json") if name is None or note.stem == Path(name).stem]
    require(notes, f"There is no run of {name or 'a study'} to compare. First: xaigate run {name or 'STUDY'}")
    newest = max(notes, key=lambda path: path.stat().st_mtime)
    note = read_record(newest, of=newest)
    study = load_study(note["file"], note["overrides"] | dict(overrides))
    changed = [
        key
        for key, value in overrides.items()
        if value != note["overrides"].get(key) and key.partition(".")[0] not in ("tracking", "workspace")
    ]
    require(not changed, f"The last run of {study.name} had other {', '.join(changed)}. Use `xaigate run` with them.")
    planned = {stage.name for stage in in_order(study)}
    folders = {stage: Path(folder) for stage, folder in note["folders"].items() if stage in planned}
    require(all(map(Path.exists, folders.values())), f"Some results are gone. Run again: xaigate run {study.name}")
    for stage in folders.keys() - {"prepare"}:
        fingerprint_of(folders[stage])
    return Progress(study, Tracker(study.settings().tracking, opened_for="compare"), folders, note["failures"])


def _movable(path: Path) -> Path:
    """Relative if it is inside the project, so that a copy of the project refers to its own files."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
