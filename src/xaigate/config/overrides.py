"""Settings as typed on a command line."""

from collections.abc import Sequence
from typing import Any

import yaml

from xaigate.errors import BadInput, require

KEEP = "default"  # MLproject needs a value for every parameter; this one changes nothing


def parse_overrides(words: Sequence[str]) -> dict[str, Any]:
    """`key=value`, or `--key value`, which is how `mlflow run` passes on parameters that MLproject does not list."""
    overrides = {}
    remaining = iter(words)
    for word in remaining:
        key, equals, text = word.removeprefix("--").partition("=")
        if word.startswith("--") and not equals:
            text = next(remaining, "")
            require(text, f"Unknown option {word}. Settings are written key=value.")
        else:
            require(equals, f"Expected a setting of the form key=value, not {word!r}.")
        require(text, f"{key} has no value. Write {key}=null to unset it.")
        if text != KEEP:
            overrides[key] = _value(key, text)
    return overrides


def _value(key: str, text: str) -> Any:
    """Scalars stay text until the setting's type is known, so that a class called `no` is not read as false."""
    if text == "null":
        return None
    if text[0] + text[-1] not in ("[]", "{}", '""', "''"):
        return text
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise BadInput(f"{key}={text} is not a valid list or mapping. To pass it as text, put it in quotes.") from error
