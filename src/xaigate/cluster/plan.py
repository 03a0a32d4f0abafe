"""What is left of a study, and what that will cost."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from xaigate.cluster.trial import CALL, NOTHING, Cost, Trial
from xaigate.config.settings import Settings
from xaigate.config.study import Study
from xaigate.errors import DiskFull, XaigateError
from xaigate.machine import cores
from xaigate.progress import say
from xaigate.steps.explain import chosen_rows, explain, unrefined
from xaigate.steps.folders import NotYet
from xaigate.steps.graph import Stage, in_order, needs, stages
from xaigate.steps.shards import ShardsToDo, looking
from xaigate.steps.study import Progress
from xaigate.steps.train import BUNDLE

Left = dict[str, float]  # the share of each job that is still to do, by step


def plan_of(study: Study) -> dict[str, Any]:
    """Prepares the data, which says how many images there are. Nothing else is kept, and nothing is recorded."""
    progress = Progress(study, cast(Any, None))
    prepare, *planned, _ = in_order(study)
    progress.run(prepare)
    left = {
        stage.name: _left(partial(progress.run, stage))
        if all(earlier.name in progress.folders for earlier in needs(study, stage))
        else None
        for stage in planned
    }
    rows, total, unmeasured = [_row(prepare, "done", NOTHING)], NOTHING, []
    with tempfile.TemporaryDirectory(prefix=".trial-", dir=study.settings().workspace) as folder:
        forecast = _Forecast(progress, Path(folder))
        for stage in planned:
            if stage.name in progress.folders:
                rows.append(_row(stage, "done", NOTHING))
                continue
            shares = left[stage.name] or {}
            try:
                cost = forecast.of(stage, shares)
            except DiskFull:
                raise
            except XaigateError as error:
                cost = forecast.calls_only(stage)
                unmeasured.append(f"{stage.step} {stage.cell.get('explainer', '')}".strip() + f" ({error})")
            rows.append(_row(stage, "begun" if shares.get(stage.step, 1) < 1 else "to do", cost))
            total = total + cost
    return {
        "study": study.name,
        "cells": [dict(stage.cell) for stage in stages(study, "evaluate")],
        "stages": rows,
        "total": _figures(total),
        "cores": cores(),
        "not_counted": [
            *dict.fromkeys(unmeasured),
            "starting, the report, and MLflow's record with its copy of these files",
        ],
    }


class _Unmeasurable(XaigateError):
    pass


class _Forecast:
    def __init__(self, progress: Progress, folder: Path) -> None:
        self._progress, self._folder = progress, folder
        self._trials: dict[str, Trial] = {}
        self._counted: set[str] = set()  # what stages share: LIME's maps, and the sanity check

    def of(self, stage: Stage, left: Left) -> Cost:
        progress = self._progress
        if stage.step not in ("train", "explain", "evaluate"):
            raise _Unmeasurable("it has no short trial")
        if any(
            each.step == "autoencoder" and each.name not in progress.folders for each in needs(progress.study, stage)
        ):
            raise _Unmeasurable("its autoencoder is not trained yet")
        settings, trial = progress.settings(stage), self._trial(stage)
        if stage.step == "train":
            return trial.training(settings, progress.data(settings))
        if stage.step == "explain":
            return self._maps(stage, unrefined(settings)) + self._maps(stage, settings)
        images, rate, plain = self._images(settings), trial.scoring(settings), unrefined(settings)
        begun = "evaluate" in left or "sanity" in left
        cost = rate.fixed + rate.each * images * left.get("evaluate", not begun)
        if not trial.has_segments(settings):
            cost = cost + self._maps(stage, replace(settings, explainer=settings.lime))
        if settings.sanity.images and left.get("sanity", not begun) and self._first("sanity", stage, plain):
            cost = cost + trial.checking(plain, min(images, settings.sanity.images))
        return cost

    def calls_only(self, stage: Stage) -> Cost:
        if stage.step != "explain":
            return NOTHING
        settings = self._progress.study.settings(stage.cell)
        return self._images(settings) * settings.explainer.instance.calls * CALL

    def _maps(self, stage: Stage, settings: Settings) -> Cost:
        progress, share = self._progress, 1.0
        if not self._first("maps", stage, settings):
            return NOTHING
        if Stage("train", stage.cell).name in progress.folders:
            left = _left(lambda: explain(settings, progress.subject(stage), progress.data(settings)))
            share = left.get("explain", 0.0)
        if not share:
            return NOTHING
        rate = self._trial(stage).explaining(settings)
        return rate.fixed + rate.each * self._images(settings) * share

    def _first(self, what: str, stage: Stage, settings: Settings) -> bool:
        key = repr((what, Stage("train", stage.cell).name, settings.explainer.instance))
        first = key not in self._counted
        self._counted.add(key)
        return first

    def _images(self, settings: Settings) -> int:
        return len(chosen_rows(settings, self._progress.data(settings)))

    def _trial(self, stage: Stage) -> Trial:
        progress, model = self._progress, stage.cell["model"]
        if model not in self._trials:
            say(f"Trying {model} on a few batches and images.")
            trained = (progress.folders.get(each.name) for each in stages(progress.study, "train", {"model": model}))
            bundle = next((folder / BUNDLE for folder in trained if folder), None)
            settings = progress.study.settings(stage.cell)
            self._trials[model] = Trial(settings, progress.data(settings), self._folder / model, bundle)
        return self._trials[model]


def _left(step: Callable[[], Path]) -> Left:
    try:
        with looking():
            step()
    except ShardsToDo as pending:
        return {job.step: len(job.missing) / len(job.shards) for job in pending.jobs}
    except NotYet as pending:
        return {pending.folder.parent.name: 1.0}
    return {}


def _row(stage: Stage, state: str, cost: Cost) -> dict[str, Any]:
    return {"stage": stage.name, "state": state, **_figures(cost)}


def _figures(cost: Cost) -> dict[str, float]:
    seconds, cpu_seconds, size, calls = map(float, cost)
    return {"model_calls": round(calls), "seconds": seconds, "cpu_seconds": cpu_seconds, "bytes": round(size)}
