"""Makes a plain `mlflow run .` use the active environment and xaigate's experiment.

MLflow has no setting for its environment manager, but it loads this plugin before it parses its arguments. Every
import of mlflow loads it, so it stays tiny.
"""

import sys
from pathlib import Path


def _runs_our_project(words: list[str]) -> bool:
    program = Path(words[0]) if words else Path()
    if "mlflow" not in (program.stem, program.parent.name) or words[1:2] != ["run"]:
        return False
    projects = (Path(word, "MLproject") for word in words[2:] if "=" not in word and len(word) < 255)
    return any(project.is_file() and b"xaigate " in project.read_bytes() for project in projects)


class ProjectExperiment:
    def __init__(self) -> None:
        if Path("mlflow.db").is_file():  # so that MLflow's own commands, too, use a moved or copied project's files
            from xaigate.tracking.moving import follow_move_of_project

            follow_move_of_project(Path("mlflow.db"))
        self._ours = _runs_our_project(sys.argv)
        if self._ours and not any(word.startswith("--env-manager") for word in sys.argv):
            sys.argv.insert(2, "--env-manager=local")

    def in_context(self) -> bool:
        return self._ours

    def get_experiment_id(self) -> str:
        from xaigate.tracking.store import connect, experiment_id

        return experiment_id(connect(), None)
