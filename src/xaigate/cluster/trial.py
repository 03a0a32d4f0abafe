"""What a cell's steps cost on this machine, from the real steps run on a few batches and images."""

import copy
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

import xaigate.plots.maps
import xaigate.plots.training
import xaigate.training.classifier  # noqa: F401  loaded now, since a study pays for loading only once
from xaigate.augment.base import Augmentation, Batch
from xaigate.cluster.store import files_in
from xaigate.config.methods import Method
from xaigate.config.settings import Settings
from xaigate.data.store import PreparedSet
from xaigate.machine import cores
from xaigate.metrics.registry import METRICS, metric_paths
from xaigate.models.randomise import randomised, stages_of
from xaigate.progress import console
from xaigate.steps.evaluate import CALIBRATION_IMAGES, evaluate
from xaigate.steps.explain import explain, explained_rows, stored_explanation, unrefined
from xaigate.steps.shards import Job, Shard, ShardsToDo, compute_shards, looking
from xaigate.steps.subject import Subject
from xaigate.steps.train import BUNDLE, images_of, train

BATCHES, EPOCHS = 3, 2
FORWARD_SHARE = 1 / 3  # of a training step
SECONDS_OF_SCORING, SECONDS_OF_EXPLAINING, FEWEST_CALLS, FEWEST_IMAGES = 0.3, 3.0, 100, 4

Cost = np.ndarray
"""Seconds, processor seconds, bytes of disk, model calls."""
NOTHING, BYTE, CALL, TIME = np.zeros(4), np.eye(4)[2], np.eye(4)[3], np.array([1.0, 1, 0, 0])


def clock() -> Cost:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return np.array([time.perf_counter(), time.process_time(), 0, 0])


def timed(work: Callable[[], object]) -> Cost:
    start = clock()
    work()
    return clock() - start


@dataclass(frozen=True)
class Rate:
    fixed: Cost
    each: Cost  # image


@dataclass(frozen=True)
class _Watched:
    """An augmentation that notes when each training step begins."""

    augmentation: Augmentation
    ticks: list[Cost] = field(default_factory=list)
    batches: list[Batch] = field(default_factory=list)

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        self.ticks.append(clock())
        self.batches[:] = [batch]
        return self.augmentation(batch, rng)


class Trial:
    """Of one model, in a workspace of its own. `bundle` is a trained one, if the study has any."""

    def __init__(self, settings: Settings, data: PreparedSet, workspace: Path, bundle: Path | None) -> None:
        self._settings, self._data, self._bundle = replace(settings, workspace=workspace), data, bundle
        self._known: dict[tuple[str, str], Any] = {}

    def training(self, settings: Settings, data: PreparedSet) -> Cost:
        """Of all its epochs, whatever train.patience may save."""
        _, batch, fixed, step, between_epochs = self._trained
        size, counts = settings.train.batch, data.manifest["split"].value_counts()
        augmenting = self._once("aug", settings.aug, lambda: _augmenting(settings.aug.instance, batch))
        validating = counts["val"] / size * step * FORWARD_SHARE
        epoch = max(1, counts["train"] // size) * (step + augmenting) + validating + between_epochs
        return fixed + settings.train.epochs * epoch + (counts["val"] + counts["test"]) * self._call * TIME

    def explaining(self, settings: Settings) -> Rate:
        """Of refined LIME, only the refining."""
        small, explainer = self._small(settings), settings.explainer.instance
        refines = (plain := unrefined(settings)) is not settings
        if refines:
            self.explaining(plain)
        rate = self._once("explain", small.explainer, lambda: self._rate(lambda: self._maps(small)))
        if refines:
            return rate
        untried = explainer.calls - small.explainer.instance.calls
        return Rate(rate.fixed, (rate.each + untried * self._call) * (1 - CALL) + explainer.calls * CALL)

    def has_segments(self, settings: Settings) -> bool:
        self.explaining(settings)
        folder = self._maps(self._small(settings))
        return stored_explanation(folder, self._data, explained_rows(folder, self._data)[0]).segments is not None

    def scoring(self, settings: Settings) -> Rate:
        if not self.has_segments(settings):
            self.explaining(replace(settings, explainer=settings.lime))
        small = self._small(settings)
        rate = self._once("evaluate", small.explainer, lambda: self._rate(lambda: self._scores(small)))
        repeats = 2 * (METRICS["stability"] in metric_paths(settings.evaluate.metrics))
        untried = settings.explainer.instance.calls - small.explainer.instance.calls
        return Rate(rate.fixed, rate.each + repeats * untried * self._call)

    def checking(self, settings: Settings, images: int) -> Cost:
        """The sanity check of so many images."""
        self.scoring(settings)
        small = replace(self._small(settings), sanity=replace(settings.sanity, images=1, curve=False))
        one = self._once("sanity", small.explainer, lambda: timed(_lacking(lambda: self._scores(small))[0].run))
        tried, calls = (cell.explainer.instance.limited_to(settings.sanity.samples).calls for cell in (small, settings))
        # One image without the curve is explained three times, and needs one randomised model.
        each = np.maximum(one - self._destroying, 0) / 3 + (calls - tried) * self._call + tried * CALL
        stages = len(stages_of(self._subject.classifier.network)) if settings.sanity.curve else 1
        return images * (2 + stages) * each + (stages - 1 + images) * self._destroying

    def _once(self, what: str, method: Method, measure: Callable[[], Any]) -> Any:
        key = (what, repr(method.instance))
        if key not in self._known:
            self._known[key] = measure()
        return self._known[key]

    @cached_property
    def _trained(self) -> tuple[Path, Batch, Cost, Cost, Cost]:
        settings, size = self._settings, self._settings.train.batch
        watched = _Watched(lambda batch, rng: batch)
        aug = replace(settings.aug)
        vars(aug).update(instance=watched)
        few = replace(settings.train, epochs=EPOCHS, patience=None, folds=1, fold=0)
        sample = _sample(self._data, {"train": BATCHES * size, "val": size, "test": size})
        start = clock()
        with console.capture():  # its epochs would be mistaken for the study's
            folder = train(replace(settings, aug=aug, train=few), sample)
        whole, gaps = clock() - start, np.diff(watched.ticks, axis=0)
        crossing = len(watched.ticks) // EPOCHS - 1  # the gap that holds the validation and the checkpoint
        within = np.delete(gaps, [0, crossing], axis=0)  # the first step warms up
        step = np.median(within, axis=0) if len(within) else gaps[crossing] / 2
        between_epochs = np.maximum(gaps[crossing] - step * (1 + FORWARD_SHARE), 0)
        fixed = np.maximum(whole - gaps.sum(axis=0) - gaps[crossing], 0) + _size(folder)
        return folder / BUNDLE, watched.batches[0], fixed, step, between_epochs

    @cached_property
    def _subject(self) -> Subject:
        return Subject(self._bundle or self._trained[0], self._settings)

    @cached_property
    def _opening(self) -> Cost:
        return timed(lambda: Subject(self._subject.path, self._settings).classifier)

    @cached_property
    def _call(self) -> Cost:
        model, image = self._subject.classifier, self._data.image(0)
        model.expect(self._settings.evaluate.images * self._settings.explainer.instance.calls)
        regions, rng = np.indices(image.shape[:2]).sum(axis=0) % 32, np.random.default_rng(0)

        def score(count: int) -> Cost:
            return timed(lambda: model.score(image, image // 2, regions, rng.random((count, 32)) < 0.5))

        score(count := 2 * cores())
        while (cost := score(count))[0] < SECONDS_OF_SCORING:
            count *= 2
        return cost / count + CALL

    @cached_property
    def _destroying(self) -> Cost:
        model = self._subject.classifier
        images, stages = images_of(self._data, self._data.rows("train")[:CALIBRATION_IMAGES]), stages_of(model.network)
        return timed(lambda: model.with_network(randomised(model.network, stages, images, seed=0), images[:2]))

    def _small(self, settings: Settings) -> Settings:
        """With as many images and model calls as fit into a few seconds."""
        images = min(settings.evaluate.images, max(FEWEST_IMAGES, min(cores(), 8)))
        calls = max(FEWEST_CALLS, int(SECONDS_OF_EXPLAINING / self._call[0] / images))
        return replace(
            settings,
            workspace=self._settings.workspace,
            explainer=_limited(settings.explainer, calls),
            lime=_limited(settings.lime, calls),
            evaluate=replace(settings.evaluate, images=images),
            sanity=replace(settings.sanity, images=0),
        )

    def _maps(self, small: Settings) -> Path:
        return explain(small, self._subject, self._data)

    def _scores(self, small: Settings) -> Path:
        return evaluate(small, self._subject, self._data, self._maps(small))

    def _rate(self, step: Callable[[], Path]) -> Rate:
        """Of a step whose inputs are there."""
        model, scored, [job] = self._subject.classifier, [0], _lacking(step)

        def counting(*perturbations: np.ndarray, **options: Any) -> np.ndarray:
            scored.append(len(perturbations[-1]))
            return type(model).score(model, *perturbations, **options)

        compute_shards(job.compute, job.work, [Shard(job.folder.with_suffix(".warm"), job.parts[0][:1])])
        vars(model)["score"] = counting
        try:
            computing = timed(lambda: compute_shards(job.compute, job.work, job.shards))
        finally:
            del vars(model)["score"]
        size = sum(_size(shard.folder) for shard in job.shards)
        fixed = self._opening + timed(job.run) + np.maximum(_size(job.folder) - size, 0)
        return Rate(fixed, (computing + size + sum(scored) * CALL) / job.work.images)


def _lacking(step: Callable[[], Path]) -> list[Job]:
    try:
        with looking():
            step()
    except ShardsToDo as pending:
        return list(pending.jobs)
    return []


def _limited(method: Method, calls: int) -> Method:
    whole, limited = asdict(method.instance), asdict(method.instance.limited_to(calls))
    return replace(
        method, options=method.options | {key: value for key, value in limited.items() if value != whole[key]}
    )


def _augmenting(augmentation: Augmentation, batch: Batch) -> Cost:
    draws = [timed(partial(augmentation, batch, np.random.default_rng(seed))) for seed in range(5)]
    return np.mean(draws[1:], axis=0)


def _sample(data: PreparedSet, counts: dict[str, int]) -> PreparedSet:
    """The same set with few images in each split, and every class among them."""
    manifest, sample = data.manifest, copy.copy(data)
    turn = manifest.groupby(["split", "label"]).cumcount().sort_values(kind="stable")
    place = pd.Series(0, turn.index).groupby(manifest["split"]).cumcount().sort_index()
    kept = place < manifest["split"].map(counts).clip(lower=len(data.classes))
    sample.manifest = manifest.assign(split=manifest["split"].where(kept, ""))
    return sample


def _size(folder: Path) -> Cost:
    return BYTE * sum(file.stat().st_size for file in files_in(folder).values())
