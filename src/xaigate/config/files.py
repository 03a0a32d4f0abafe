"""Where blocks and studies are found: in the working folder first, then among those shipped with xaigate."""

from pathlib import Path
from typing import Any

import yaml

from xaigate.errors import BadInput, require, unknown

PROJECT_DATA = "project"  # the name of the data preset that `xaigate init` writes
_PACKAGE = Path(__file__).parents[1]
# A wheel carries conf/ and pipelines/ inside the package; a checkout has them at its top.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]


def available(folder: str) -> dict[str, Path]:
    return {path.stem: path for top in (SHIPPED, Path()) for path in sorted((top / folder).glob("*.yaml"))}


def find(folder: str, name: str, kind: str) -> Path:
    """`name` is a file's stem in `folder`, or a path to a YAML file."""
    if name.endswith((".yaml", ".yml")):
        require(Path(name).is_file(), f"There is no {kind} file {name}.")
        return Path(name)
    files = available(folder)
    if name not in files:
        raise unknown(kind, name, files)
    return files[name]


def read_mapping(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise BadInput(f"{path} is not valid YAML: {error}") from error
    require(isinstance(content, dict), f"{path} must hold a mapping of settings.")
    return {str(key): value for key, value in content.items()}
