"""MLflow stores absolute paths. After a project folder was moved or copied, they are pointed at its own mlruns/.

The MLflow plugin calls this on every import of mlflow, so it uses the standard library alone.
"""

import sqlite3
import warnings
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

ARTIFACTS = "mlruns"
PATHS = {
    "experiments": ("artifact_location",),
    "runs": ("artifact_uri",),
    "logged_models": ("artifact_location",),
    "model_versions": ("source", "storage_location"),
}
BUSY_SECONDS = 60
HOMES = f"""
    SELECT DISTINCT substr(artifact_location, 1, length(artifact_location) - length('/{ARTIFACTS}/' || experiment_id))
    FROM experiments WHERE artifact_location LIKE '/%' AND artifact_location LIKE '%/{ARTIFACTS}/' || experiment_id
"""
RUNS = "SELECT substr(artifact_uri, length(:old) + 1), status FROM runs WHERE instr(artifact_uri, :old) = 1"
BIRTH = "SELECT min(creation_time) FROM experiments"


def follow_move_of_project(database: Path) -> None:
    """For programs that are not xaigate's: it leaves other people's stores alone, and never stops the program."""
    try:
        with closing(sqlite3.connect(database, timeout=0)) as store:
            ours = store.execute("SELECT 1 FROM tags WHERE key = 'xaigate.step' LIMIT 1").fetchone()
    except sqlite3.Error:  # not MLflow's, or being written, and so in use where it is
        return
    try:
        if ours:
            follow_move(database)
    except sqlite3.Error as error:
        warnings.warn(f"{database} may still point to the folder that it came from: {error}", stacklevel=2)


def follow_move(database: Path) -> None:
    """One transaction, and none if the store is where it was."""
    here = database.absolute().parent.resolve()
    with closing(sqlite3.connect(database, timeout=BUSY_SECONDS)) as store, store:
        tables = {name for (name,) in store.execute("SELECT name FROM sqlite_master")}
        if not tables >= PATHS.keys():
            return  # MLflow has yet to create or upgrade it
        homes = [home for (home,) in store.execute(HOMES) if _has_left(store, home, here / database.name)]
        for home in homes:
            # MLflow reads these as URIs, in which % starts an escape.
            paths = {"old": f"{home}/{ARTIFACTS}/", "new": f"{here / ARTIFACTS}/".replace("%", "%25")}
            for table, columns in PATHS.items():
                for column in columns:
                    moved = f":new || substr({column}, length(:old) + 1)"
                    store.execute(f"UPDATE {table} SET {column} = {moved} WHERE instr({column}, :old) = 1", paths)


def _has_left(store: sqlite3.Connection, home: str, database: Path) -> bool:
    """Not true of a store that several folders share, each with artifacts of its own."""
    here, there = database.parent, Path(unquote(home))
    if here in (Path(home), there):
        return False
    runs = store.execute(RUNS, {"old": f"{home}/{ARTIFACTS}/"}).fetchall()
    if any((here / ARTIFACTS / path).is_dir() for path, _ in runs):
        return True
    try:
        if not there.exists():
            return all(status != "FINISHED" for _, status in runs)
        original = f"{(there / database.name).as_uri()}?mode=ro"
        with closing(sqlite3.connect(original, uri=True, timeout=BUSY_SECONDS)) as other:
            return other.execute(BIRTH).fetchone() == store.execute(BIRTH).fetchone()
    except (OSError, sqlite3.Error):
        return False
