"""An augmentation or explainer: a class named by a YAML block or by its import path, with its options."""

import inspect
from collections.abc import Mapping
from dataclasses import MISSING, asdict, dataclass, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from xaigate.config.files import available, find, read_mapping
from xaigate.config.typed import typed
from xaigate.errors import BadInput, require, unknown
from xaigate.plugins import is_import_path, resolve, source_digests


@dataclass(frozen=True)
class Method:
    group: str
    name: str
    path: str
    options: dict[str, Any]

    @cached_property
    def instance(self) -> Any:
        """Built on first use, since importing it may load torch."""
        return typed(_method_class(self.group, self.path), self.options, self.group)

    @property
    def import_paths(self) -> list[str]:
        """Of all the code that it runs."""
        return [path for path in (self.path, self.options.get("segmenter", "")) if is_import_path(path)]

    @property
    def uses_autoencoder(self) -> bool:
        if "autoencoder" not in self.options:
            return False
        from xaigate.explainers.abele import Abele

        return isinstance(self.instance, Abele)

    @property
    def resolved(self) -> dict[str, Any]:
        """Everything that decides what it does."""
        settings = {"method": self.path, **asdict(self.instance)}
        if self.uses_autoencoder and (named := settings["autoencoder"]) and Path(named).is_dir():
            from xaigate.models.autoencoder import read_description

            settings["autoencoder"] = read_description(Path(named))["digest"]
        sources = source_digests(self.import_paths)
        return settings | {"source": list(sources.values())} if sources else settings


def _method_class(group: str, path: str) -> Any:
    kind = resolve(path, group)
    require(inspect.isclass(kind) and is_dataclass(kind), f"{path} must be a @dataclass, whose fields are its options.")
    if group == "explainer":
        from xaigate.explainers.base import Explainer

        require(
            issubclass(kind, Explainer) and not inspect.isabstract(kind),
            f"{path} must extend xaigate.Explainer and define attribute(model, image, target, seed).",
        )
    else:
        require(any("__call__" in vars(base) for base in kind.__mro__), f"{path} must define __call__(batch, rng).")
    return kind


def default_options(group: str, name: str) -> dict[str, Any]:
    if is_import_path(name) and not name.endswith((".yaml", ".yml")) and name not in available(f"conf/{group}"):
        options = [option for option in fields(_method_class(group, name)) if option.init]
        return {option.name: option.default for option in options} | {"method": name}
    block = read_mapping(find(f"conf/{group}", name, group))
    if parent := block.pop("extends", None):
        block = read_mapping(find(f"conf/{group}", str(parent), group)) | block
    require("method" in block, f"The {group} block {name} has no `method:`, the import path of its class.")
    return block


def load_method(group: str, name: str, overrides: Mapping[str, Any]) -> Method:
    options = default_options(group, name)
    path = options.pop("method")
    for key, value in overrides.items():
        if key not in options:
            fault = unknown("setting", f"{group}.{key}", (f"{group}.{option}" for option in options))
            raise BadInput(f"Cannot set {group}.{key}={value}: {group}={name} has no such option. {fault}")
        # A user's class may write `share: float = 1`, so only its annotation can say what fits.
        checkable = isinstance(options[key], float | int) and value is not None and name != path
        options[key] = typed(type(options[key]), value, f"{group}.{key}") if checkable else value
    return Method(group, name, path, {key: value for key, value in options.items() if value is not MISSING})
