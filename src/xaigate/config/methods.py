"""An augmentation or explainer: a class named by a YAML block, with that block's options."""

import pkgutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from xaigate.config.files import find, read_mapping
from xaigate.config.typed import typed
from xaigate.errors import BadInput, require, unknown


@dataclass(frozen=True)
class Method:
    group: str
    name: str
    path: str
    options: dict[str, Any]

    @cached_property
    def instance(self) -> Any:
        """Built on first use, since importing it may load torch."""
        try:
            kind = pkgutil.resolve_name(self.path)
        except (ImportError, AttributeError, ValueError) as error:
            raise BadInput(f"{self.group}={self.name} names {self.path}, which cannot be imported: {error}") from error
        return typed(kind, self.options, self.group)

    @property
    def resolved(self) -> dict[str, Any]:
        """Everything that decides what it does."""
        return {"method": self.path, **asdict(self.instance)}


def default_options(group: str, name: str) -> dict[str, Any]:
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
            raise BadInput(f"{group}={name} has no such option. {fault}")
        checkable = isinstance(options[key], float | int) and value is not None
        options[key] = typed(type(options[key]), value, f"{group}.{key}") if checkable else value
    return Method(group, name, path, options)
