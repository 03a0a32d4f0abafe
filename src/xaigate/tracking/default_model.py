"""The model that a command means when it is given none."""

from collections.abc import Iterator

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion

from xaigate.errors import BadInput
from xaigate.tracking.registry import Version
from xaigate.tracking.store import store_errors

LOOKED_AT = 200  # the newest models and versions


@store_errors()
def default_version(client: MlflowClient, champion: str, candidate: str) -> Version:
    """A champion. Else the newest classifier or, if that came from a study, the study's best."""
    models = client.search_registered_models(max_results=LOOKED_AT, order_by=["last_updated_timestamp DESC"])
    aliases = {model.name: client.get_registered_model(model.name).aliases for model in models}

    def in_order() -> Iterator[ModelVersion]:
        yield from (client.get_model_version_by_alias(name, champion) for name in aliases if champion in aliases[name])
        for newest in client.search_model_versions(max_results=LOOKED_AT, order_by=["creation_timestamp DESC"]):
            if candidate in aliases.get(newest.name, ()):
                best = client.get_model_version_by_alias(newest.name, candidate)
                if _study_of(client, best.run_id) == _study_of(client, newest.run_id):
                    yield best
            yield newest

    for found in in_order():
        if found.run_id and "xaigate.bundle" in client.get_run(found.run_id).data.tags:
            return Version(found.name, int(found.version), found.run_id)
    raise BadInput("No classifier is registered here yet. First: xaigate run. Or name a MODEL.")


def _study_of(client: MlflowClient, run_id: str | None) -> str | None:
    return client.get_run(run_id).info.experiment_id if run_id else None
