"""How the MLflow UI shows an experiment. Left alone, it opens on GenAI traces and a table without scores.

The saved view's format is the UI's own and undocumented; a browser test holds it to the pinned MLflow.
"""

import json
import re
from collections.abc import Sequence

from mlflow import MlflowClient
from mlflow.entities import Run

EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
VIEW = "xaigate"
SCORED = "tags.`xaigate.step` = 'evaluate' and attributes.status = 'FINISHED'"
COLUMNS = [
    "params.`settings.aug`",
    "params.`settings.explainer`",
    *(f"metrics.`{name}`" for name in ("test_balanced_accuracy", "fidelity", "overlap", "lesion_lift")),
    "tags.`xaigate.sanity`",
    "params.`settings.model`",
    "params.`settings.seed`",
]


def picture_key(image_id: str) -> str:
    return f"overlay_{image_id[:8]}"


def runs_page(client: MlflowClient, experiment_id: str) -> str:
    """The path of a page that compares the explainer runs or, where there are none yet, lists the runs."""
    page = f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning"
    runs = client.search_runs([experiment_id], SCORED, order_by=["start_time DESC"])
    if not runs:
        return page
    view = json.dumps(_table(runs) | _overlays(client, runs[0]))
    client.set_experiment_tag(experiment_id, f"mlflow.sharedViewState.{VIEW}", view)
    return f"{page}&viewStateShareKey={VIEW}"


def _table(runs: Sequence[Run]) -> dict[str, object]:
    """Grouped, because a shared view can open groups but cannot open the parents of nested runs."""
    explainers = {run.data.params["settings.explainer"] for run in runs}
    return {
        "searchFilter": SCORED,
        "selectedColumns": COLUMNS,
        "columnOrder": COLUMNS,
        "groupBy": {
            "aggregateFunction": "average",
            "groupByKeys": [{"mode": "param", "groupByData": "settings.explainer"}],
        },
        "groupsExpanded": {f"param.settings.explainer.{name}": True for name in explainers},
        "useGroupedValuesInCharts": False,
        "runsHiddenMode": "SHOW_ALL",
    }


def _overlays(client: MlflowClient, run: Run) -> dict[str, object]:
    """The same images across runs, at the top of the chart view."""
    files = " ".join(file.path for file in client.list_artifacts(run.info.run_id, "images"))
    keys = sorted(set(re.findall(r"overlay_[0-9a-f]{8}", files)))
    chart = {"type": "IMAGE", "uuid": "overlays", "metricSectionId": "overlays", "imageKeys": keys, "step": 0}
    return {
        "compareRunCharts": [chart | {"showRunParams": False, "isGenerated": False, "deleted": False}] if keys else [],
        "compareRunSections": [
            {
                "uuid": "overlays",
                "name": "Overlays",
                "display": True,
                "columns": 1,
                "cardHeight": 700,
                "isReordered": True,
            }
        ],
        "isAccordionReordered": True,
    }
