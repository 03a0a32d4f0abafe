"""What the ledger needs of MLflow: records that only one writer can create, and one model's aliases and tags.

A record is a prompt without versions. The database keeps prompts' names unique and writes their tags in the same
transaction, the Models page leaves them out, and `mlflow gc` leaves them alone.
"""

import hashlib
import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from xaigate.errors import require
from xaigate.tracking.registry import Version
from xaigate.tracking.store import if_there, store_errors

FORMAT_VERSION = 1
TAG_LENGTH = 5000  # the column's width, which PostgreSQL enforces
PAGE = 1000
DESCRIPTION = "A record of xaigate's ledger. Do not edit or delete it."


@dataclass(frozen=True)
class ModelState:
    key: str  # tells a model from an earlier, deleted one of the same name
    aliases: dict[str, int]
    tags: dict[str, str]


@store_errors()
def model_state(client: MlflowClient, name: str) -> ModelState | None:
    model = if_there(lambda: client.get_registered_model(name))
    if model is None:
        return None
    key = hashlib.sha256(f"{name}/{model.creation_timestamp}".encode()).hexdigest()[:16]
    return ModelState(key, {alias: int(number) for alias, number in model.aliases.items()}, dict(model.tags))


@store_errors()
def version_exists(client: MlflowClient, version: Version) -> bool:
    return if_there(lambda: client.get_model_version(version.name, str(version.number))) is not None


@store_errors()
def has_files(version: Version) -> bool:
    return bool(mlflow.artifacts.list_artifacts(version.uri))


@store_errors()
def model_names(client: MlflowClient) -> list[str]:
    return [model.name for model in _every(client.search_registered_models)]


@store_errors()
def logged_by_xaigate(client: MlflowClient, name: str, alias: str) -> bool:
    """Other projects in a registry use the same aliases."""
    state = model_state(client, name)
    run_id = state and alias in state.aliases and client.get_model_version(name, str(state.aliases[alias])).run_id
    run = if_there(lambda: client.get_run(run_id)) if run_id else None
    return run is not None and "xaigate.version" in run.data.tags


@store_errors()
def point_alias(client: MlflowClient, name: str, alias: str, number: int | None) -> None:
    if number is None:
        client.delete_registered_model_alias(name, alias)
    else:
        _twice(lambda: client.set_registered_model_alias(name, alias, str(number)))


@store_errors()
def tag_model(client: MlflowClient, name: str, key: str, value: str | None) -> None:
    """None removes the tag."""
    if value is None:
        client.delete_registered_model_tag(name, key)
    else:
        _twice(lambda: client.set_registered_model_tag(name, key, value))


@store_errors()
def tag_version(client: MlflowClient, version: Version, key: str, value: str) -> None:
    _twice(lambda: client.set_model_version_tag(version.name, str(version.number), key, value))


@dataclass(frozen=True)
class Records:
    """One model's JSON records of one kind. They are never changed, so their writers need no rights to each other's."""

    client: MlflowClient
    model: ModelState
    kind: str

    @property
    def prefix(self) -> str:
        return f"xaigate.{self.model.key}.{self.kind}."

    @store_errors()
    def claim(self, key: str, content: dict[str, Any]) -> bool:
        """Whether this call made the record. Of any number of callers on any hosts, exactly one does."""
        text, writer = json.dumps(content | {"format_version": FORMAT_VERSION}), uuid.uuid4().hex
        parts = {f"part.{at:08}": text[at : at + TAG_LENGTH] for at in range(0, len(text), TAG_LENGTH)}
        try:
            _twice(lambda: self.client.create_prompt(self.prefix + key, DESCRIPTION, parts | {"writer": writer}))
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            # If the answer to the first try was lost, the rival is this very call.
            rival = self.client.get_prompt(self.prefix + key)
            return rival is not None and rival.tags.get("writer") == writer
        return True

    @store_errors()
    def read(self) -> dict[str, dict[str, Any]]:
        """In the order of their keys."""
        found = _every(self.client.search_prompts, filter_string=f"name LIKE '{self.prefix}%'")
        found.sort(key=lambda record: record.name)
        return {record.name.removeprefix(self.prefix): _content(record.name, record.tags) for record in found}


def _content(name: str, tags: dict[str, str]) -> dict[str, Any]:
    try:
        content = json.loads("".join(tags[key] for key in sorted(tags) if key.startswith("part.")))
    except ValueError:
        content = None
    require(
        isinstance(content, dict) and isinstance(content.get("format_version"), int),
        f"The record {name} was edited and cannot be read. Restore it from a backup, or delete that MLflow prompt.",
    )
    require(
        content["format_version"] <= FORMAT_VERSION,
        f"The record {name} has format {content['format_version']}; this xaigate reads up to {FORMAT_VERSION}.",
    )
    return content


def _every(search: Callable[..., Any], **query: str) -> list[Any]:
    page = search(**query, max_results=PAGE)
    found = list(page)
    while page.token:
        page = search(**query, max_results=PAGE, page_token=page.token)
        found += page
    return found


def _twice(write: Callable[[], Any]) -> None:
    """Every write here may be repeated, and there are two reasons to.

    MLflow looks for a tag's or an alias's row and then inserts it, so of two first writers one fails. And its client
    does not repeat a creation that met a connection which the server had just closed.
    """
    try:
        write()
    except MlflowException as error:
        if error.error_code not in ("BAD_REQUEST", "INTERNAL_ERROR"):
            raise
        write()
