"""Running a study's stages and recording them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from xaigate.config.settings import Settings
from xaigate.config.study import Study
from xaigate.data.store import PreparedSet
from xaigate.errors import DiskFull, ServiceFailed, XaigateError
from xaigate.progress import say
from xaigate.steps import autoencoder
from xaigate.steps.evaluate import evaluate
from xaigate.steps.explain import explain
from xaigate.steps.graph import Stage, in_order, needs
from xaigate.steps.prepare import prepare
from xaigate.steps.record import record_autoencoder, record_explanations, record_training
from xaigate.steps.subject import Subject, in_fold
from xaigate.steps.train import BUNDLE, train
from xaigate.tracking.registry import Version
from xaigate.tracking.runs import Tracker


@dataclass
class Progress:
    """How far a study has got: the folder of each finished stage and the cause of each failure, by stage name."""

    study: Study
    tracker: Tracker
    folders: dict[str, Path] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def run_cells(self) -> None:
        """Every stage before the comparison. One that fails takes only its dependants with it."""
        planned = in_order(self.study)[:-1]
        for number, stage in enumerate(planned, 1):
            if not all(earlier.name in self.folders for earlier in needs(self.study, stage)):
                continue
            say(f"[{number}/{len(planned)}] {stage.name}")
            try:
                self.run(stage)
            except Exception as error:
                if stage.step == "prepare" or isinstance(error, DiskFull):
                    raise
                self.fail(stage, error)
            else:
                self.try_to_record(stage)

    def fail(self, stage: Stage, error: Exception) -> None:
        self.failures[stage.name] = str(error) if isinstance(error, XaigateError) else repr(error)
        say(f"{stage.name} failed: {self.failures[stage.name]}")

    def try_to_record(self, stage: Stage) -> None:
        try:
            self.record(stage)
        except ServiceFailed as error:
            say(f"{error}\nThe result is kept, and will be recorded with the comparison.")

    def run(self, stage: Stage) -> Path:
        settings = self.settings(stage)
        if stage.step == "prepare":
            folder = prepare(settings.data, settings.workspace, settings.expectations).folder
        elif stage.step == "train":
            folder = train(settings, self.prepared)
        elif stage.step == "autoencoder":
            folder = autoencoder.train(settings, self.prepared)
        elif stage.step == "explain":
            folder = explain(settings, self.subject(stage), self.data(settings))
        else:
            folder = evaluate(settings, self.subject(stage), self.data(settings), self.folder("explain", stage))
        self.folders[stage.name] = folder
        return folder

    def record(self, stage: Stage) -> Version | None:
        """Returns the registered version of the stage's model. Maps are recorded with their scores."""
        if stage.step not in ("train", "autoencoder", "evaluate"):
            return None
        settings = self.settings(stage)
        if stage.step == "autoencoder":
            return record_autoencoder(self.tracker, settings, self.prepared, self.folder("autoencoder", stage))
        version = record_training(self.tracker, settings, self.prepared, self.folder("train", stage))
        if stage.step == "evaluate":
            subject = replace(self.subject(stage), run_id=version.run_id)
            explained, evaluated = self.folder("explain", stage), self.folder("evaluate", stage)
            record_explanations(self.tracker, settings, subject, self.prepared, explained, evaluated)
        return version

    def settings(self, stage: Stage) -> Settings:
        """Of the stage's cell, with its explainer bound to the autoencoder that it needs."""
        settings = self.study.settings(stage.cell)
        if "explainer" not in stage.cell or not settings.explainer.uses_autoencoder:
            return settings
        folder = autoencoder.named_autoencoder(settings) or self.folder("autoencoder", stage) / autoencoder.MODEL
        return autoencoder.with_autoencoder(settings, folder)

    @cached_property
    def prepared(self) -> PreparedSet:
        return PreparedSet(self.folders["prepare"])

    def data(self, settings: Settings) -> PreparedSet:
        return in_fold(self.prepared, settings.train.fold, settings.train.folds)

    def folder(self, step: str, of: Stage) -> Path:
        return self.folders[Stage(step, of.cell).name]

    def subject(self, stage: Stage) -> Subject:
        return Subject(self.folder("train", stage) / BUNDLE, self.study.settings(stage.cell))
