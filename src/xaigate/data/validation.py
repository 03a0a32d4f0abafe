"""The Great Expectations suite that a set must pass before anything trains on it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from xaigate.errors import BadInput, Refused, require

os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")

import great_expectations as gx
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

CHECKED_COLUMNS = ("id", "label", "split", "group", "has_lesion", "has_organ", "format", "mode", "width", "height")


@dataclass(frozen=True)
class Outcome:
    """Holds counts but never the failing values, since it is shown in the shared report."""

    description: str
    passed: bool
    blocking: bool
    observed: str


def load_suite(path: Path) -> list[Any]:
    """Each expectation is built by itself: a suite built in one go drops a misspelt one, and then passes."""
    try:
        entries = yaml.safe_load(path.read_bytes())["expectations"]
        suite = [ExpectationConfiguration(**entry).to_domain_obj() for entry in entries]
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError, GreatExpectationsError) as error:
        raise BadInput(
            f"{path} is not a valid list of `expectations`, each with `type` and `kwargs`: {error}"
        ) from error
    require(suite, f"{path} holds no expectations, so it would pass any data.")
    return suite


def checked_table(images: pd.DataFrame) -> pd.DataFrame:
    """A row an image, with the facts about its class and group that expectations may speak of."""
    by_class, by_group = images.groupby("label"), images.groupby("group")
    return images[[*CHECKED_COLUMNS, "contrast", *images.filter(regex="^subgroup_")]].assign(
        class_images=by_class["id"].transform("size"),
        class_splits=by_class["split"].transform("nunique"),
        group_share=by_group["id"].transform("size") / len(images),
        group_splits=by_group["split"].transform("nunique"),
    )


def validate(images: pd.DataFrame, suite: list[Any]) -> list[Outcome]:
    """Raises Refused if an expectation of severity `critical`, the default, fails."""
    table = checked_table(images)
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("prepared").add_dataframe_asset("images")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": table})
    outcomes, faults = [], []
    for expectation in suite:
        column = getattr(expectation, "column", None)
        require(
            column is None or column in table,
            f"An expectation names the column {column!r}; there are {', '.join(table.columns)}.",
        )
        found = batch.validate(expectation, result_format={"result_format": "SUMMARY", "partial_unexpected_count": 5})
        # A column without values passes every check of its values.
        empty = column is not None and table[column].isna().all()
        outcome = Outcome(
            expectation.description or f"{expectation.expectation_type} {column or ''}".strip(),
            passed=bool(found.success) and not empty,
            blocking=expectation.severity == "critical",
            observed="the column is empty" if empty else _observed(found.result),
        )
        outcomes.append(outcome)
        if outcome.blocking and not outcome.passed:
            examples = images.loc[found.result.get("partial_unexpected_index_list") or []]
            named = "".join(f"\n    {row.path} (class {row.label})" for row in examples.itertuples())
            faults.append(f"\n  {outcome.description}: {outcome.observed}{named}")
    if faults:
        raise Refused(f"The data failed validation (data.expectations names the suite):{''.join(faults)}")
    return outcomes


def _observed(result: dict[str, Any]) -> str:
    if "unexpected_count" in result:
        return f"{result['unexpected_count']} of {result['element_count']} images do not comply"
    return f"found {result['observed_value']}" if "observed_value" in result else "it could not be evaluated"
