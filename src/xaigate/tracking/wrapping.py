"""MLflow's files around a bundle decide what `mlflow models serve` runs, and the bundle's digest leaves them out.

They hold nothing of the model's own, so instead of being hashed they must be what `log_bundle` writes.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

LOADER = "xaigate.tracking.serving"
MLMODEL, REQUIREMENTS = "MLmodel", "requirements.txt"
ENVIRONMENTS = {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}
FILES = {MLMODEL, REQUIREMENTS, *ENVIRONMENTS.values(), "registered_model_meta"}  # a download adds the last
UV_FILES = {"uv.lock", "pyproject.toml", ".python-version"}  # MLflow may copy them from the working folder
UNSET = ("code", "config", "model_code_path", "predict_fn", "predict_stream_fn")
USUAL_REQUIREMENT = re.compile(
    rf"(xaigate|mlflow|python|pip|setuptools|wheel)([<=>][<=>,\w.+]+)?|[\d.]+|conda-forge|mlflow-env|-r {REQUIREMENTS}"
)


def alteration(model: Path, bundle: Path, origin: str | None) -> str | None:
    """What would make MLflow run anything but xaigate's loader on `bundle`. Without an MLmodel it runs nothing.

    `origin` is the line that installs xaigate, as it was recorded when the model was logged.
    """
    if not (model / MLMODEL).exists():
        return None
    try:
        return next(_alterations(model, bundle, origin), None)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError, yaml.YAMLError):
        return f"its {MLMODEL} or its environment files cannot be read"


def _alterations(model: Path, bundle: Path, origin: str | None) -> Iterator[str]:
    flavors = yaml.safe_load((model / MLMODEL).read_bytes())["flavors"]
    if list(flavors) != ["python_function"]:
        yield f"its {MLMODEL} names other flavours"
    usual = {"loader_module": LOADER, "data": bundle.relative_to(model).as_posix(), "env": ENVIRONMENTS}
    for key, value in (usual | dict.fromkeys(UNSET)).items():
        if flavors["python_function"].get(key) != value:
            yield f"its {MLMODEL} has another {key}"
    for file in sorted(model.rglob("*")):
        name = file.relative_to(model).as_posix()
        if file.is_file() and name not in FILES | UV_FILES and not file.is_relative_to(bundle):
            yield f"it holds the file {name}"
    listed = {name: _texts(yaml.safe_load((model / name).read_bytes())) for name in ENVIRONMENTS.values()}
    for name, lines in (listed | {REQUIREMENTS: (model / REQUIREMENTS).read_text("utf-8").splitlines()}).items():
        if not all(line == origin or USUAL_REQUIREMENT.fullmatch(line) for line in lines):
            yield f"its {name} installs other software"


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
    else:
        yield str(value)
