"""From plain values to checked settings objects, with errors that name the key."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from xaigate.errors import BadInput


def typed(kind: Any, value: Any, key: str) -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        if isinstance(cause := fault.get("ctx", {}).get("error"), BadInput):
            raise cause from None
        place = [part for part in fault["loc"] if isinstance(part, str) and part.isidentifier()]
        name = ".".join(filter(None, [key, *place]))
        raise BadInput(f"Bad value {fault['input']!r} for {name}: {fault['msg'].lower()}.") from None


def keys_of(kind: Any, prefix: str = "") -> list[str]:
    """Dotted names of a dataclass's settings."""
    keys = []
    for field in fields(kind):
        nested = is_dataclass(field.type)
        keys += keys_of(field.type, f"{prefix}{field.name}.") if nested else [prefix + field.name]
    return keys


def flatten(tree: Mapping[str, Any], leaves: frozenset[str] = frozenset(), prefix: str = "") -> dict[str, Any]:
    """Nested mappings to dotted keys. A mapping at one of `leaves` is a value."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        key = f"{prefix}{name}"
        flat |= flatten(value, leaves, f"{key}.") if isinstance(value, dict) and key not in leaves else {key: value}
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, name = key.split(".")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = value
    return tree


def below(flat: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {key.removeprefix(f"{prefix}."): value for key, value in flat.items() if key.startswith(f"{prefix}.")}
