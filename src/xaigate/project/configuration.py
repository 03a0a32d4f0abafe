"""A new project's study, data preset and gate policy, from the settings that were typed."""

import os
import re
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

import yaml

from xaigate.config.files import PROJECT_DATA, SHIPPED, find, read_mapping
from xaigate.config.settings import KEYS
from xaigate.config.study import load_study
from xaigate.config.typed import below, flatten, typed
from xaigate.errors import require
from xaigate.release.gate.policy import load_policy

TEMPLATE = Path(__file__).with_name("study.yaml")
PATHS = ("data.root", "data.prepared", "model.weights")
ARMS = {"model": "models", "aug": "augs", "explainer": "explainers", "seed": "seeds"}


def configuration(name: str, folder: Path, overrides: Mapping[str, Any]) -> dict[str, str]:
    """Files by their paths in the project. Paths in `overrides` are relative to the working folder."""
    remaining = {key: value for key, value in overrides.items() if key.partition(".")[0] != "gate"}
    load_policy({key: value for key, value in overrides.items() if key not in remaining})
    policy = read_mapping(find("conf/gate", str(overrides.get("gate", "default")), "gate policy"))
    policy = (policy if overrides.get("gate", "default") != "default" else {}) | _numbers(below(overrides, "gate"))

    settings = load_study(str(TEMPLATE), remaining).settings()
    study = read_mapping(TEMPLATE)
    profile = study["profiles"].get(remaining.pop("profile", None), {})
    # As checked, since only a setting's type tells the class "1" from the number 1.
    given = {key: attrgetter(key)(settings) for key in KEYS & remaining.keys()}
    chosen = profile | _numbers(remaining) | given
    for key in chosen.keys() & PATHS:
        if chosen[key] not in (None, "pretrained", "random"):
            require(Path(chosen[key]).expanduser().exists(), f"{key} names {chosen[key]}, which does not exist.")
            chosen[key] = seen_from(folder, Path(chosen[key]))

    preset = read_mapping(find("conf/data", typed(str, chosen.pop("data", "default"), "data"), "data preset"))
    data = flatten(preset, frozenset(key.removeprefix("data.") for key in KEYS)) | below(chosen, "data")
    if data.get("root") or data.get("prepared"):
        data.setdefault("name", name)
    chosen = {key: value for key, value in chosen.items() if not key.startswith("data.")}
    for one, several in ARMS.items():
        if one in chosen or several in chosen:
            study.pop(one, None)
            study.pop(several, None)
    profiles = {"profiles": study.pop("profiles")}
    return {
        f"pipelines/{name}.yaml": _yaml(
            f"The study: `xaigate run {name}`. After adding or removing an arm, run `xaigate dvc {name}`.",
            {"data": PROJECT_DATA} | study | chosen | profiles,
        ),
        f"conf/data/{PROJECT_DATA}.yaml": _yaml(
            f"Your images, as data={PROJECT_DATA}: data.KEY settings, less the prefix. No root means phantoms.",
            data,
        ),
        # Under this name, so that a bare `xaigate promote` cannot pass over it.
        "conf/gate/default.yaml": _yaml(
            "What a model must show to become champion in this project. List only what differs from these defaults:\n"
            + (SHIPPED / "conf/gate/default.yaml").read_text(encoding="utf-8").partition("\n")[2].strip(),
            policy,
        ),
    }


def seen_from(folder: Path, path: Path) -> str:
    """Relative if it lies in the project, so that the project can be moved."""
    absolute = Path(os.path.abspath(path.expanduser()))  # noqa: PTH100, which would follow links
    for inner, outer in ((absolute, folder), (absolute.resolve(), folder.resolve())):
        require(
            not outer.is_relative_to(inner),
            f"The project must not lie among its data, in {path}. Put it beside that folder, or above it.",
        )
        if inner.is_relative_to(outer):
            return inner.relative_to(outer).as_posix()
    return str(absolute)


def _numbers(values: Mapping[str, Any]) -> dict[str, Any]:
    """Typed settings are text; a file reads better with numbers."""

    def number(value: Any) -> Any:
        if isinstance(value, list):
            return [number(part) for part in value]
        is_number = isinstance(value, str) and re.fullmatch(r"(0|[1-9]\d*)(\.\d+)?", value)
        return yaml.safe_load(value) if is_number else value

    return {key: number(value) for key, value in values.items()}


def _yaml(comment: str, values: Mapping[str, Any]) -> str:
    heading = "".join(f"# {line}".rstrip() + "\n" for line in comment.splitlines())
    plain = {key: str(value) if isinstance(value, Path) else value for key, value in values.items()}
    return heading + "".join(map(_line, plain.items()))


def _line(setting: tuple[str, Any]) -> str:
    key, value = setting
    inline = None if isinstance(value, list | tuple) else False
    return yaml.safe_dump({key: value}, default_flow_style=inline, sort_keys=False, allow_unicode=True, width=1000)
