"""The pictures of a study's report, from each arm's first replicate."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from xaigate.augment.base import Batch
from xaigate.explainers.base import Explanation
from xaigate.metrics.regions import top_regions
from xaigate.models.network import as_batch
from xaigate.plots.overlays import outlined, overlay, segment_borders
from xaigate.reports.study_results import GalleryCase, LimePanel
from xaigate.steps.evaluate import STRIP
from xaigate.steps.explain import explained_rows, stored_explanation
from xaigate.steps.graph import stages
from xaigate.steps.study import Progress

TYPICAL_CASES, WORST_CASES, AUGMENTED_IMAGES = 4, 2, 6


class Gallery:
    def __init__(self, progress: Progress) -> None:
        study = progress.study
        self._study, self._data = study, progress.prepared
        first = stages(study, "evaluate", {"seed": study.seeds[0], "fold": 0})
        self._cells: dict[tuple[str, str], tuple[Path, Path]] = {
            (study.arm_name(stage.cell), stage.cell["explainer"]): (progress.folder("explain", stage), evaluated)
            for stage in first
            if (evaluated := progress.folders.get(stage.name))
        }
        self._rows = [row for maps, _ in list(self._cells.values())[:1] for row in explained_rows(maps, self._data)]

    def cases(self, scores: pd.DataFrame) -> list[GalleryCase]:
        """The first few images, then those on which the arms did worst."""
        notes = dict.fromkeys(self._rows[:TYPICAL_CASES], "")
        row_of = {self._data.manifest["id"][row]: row for row in self._rows}
        known = scores[scores["image"].isin(row_of)].dropna(subset="value")
        for metric in ("fidelity", "overlap"):
            worst = known[known["metric"] == metric].groupby("image")["value"].mean().nsmallest(WORST_CASES)
            notes |= {row_of[image]: f"worst {metric} ({value:.2f})" for image, value in worst.items()}
        return [
            GalleryCase(
                *self._name(row),
                note,
                outlined(self._data.image(row), self._data.lesion(row)),
                {cell: self._overlay(row, self._explanation(cell, row).attribution) for cell in self._cells},
            )
            for row, note in notes.items()
        ]

    def strips(self) -> dict[tuple[str, str], list[tuple[str, np.ndarray]]]:
        strips = {}
        for cell, (_, evaluated) in self._cells.items():
            if (evaluated / STRIP).exists():
                with np.load(evaluated / STRIP) as maps:
                    strips[cell] = [(stage, self._overlay(self._rows[0], found)) for stage, found in maps.items()]
        return strips

    def lime_panels(self) -> list[LimePanel]:
        """For each arm, its first explainer with segments, on the first image."""
        panels: dict[str, LimePanel] = {}
        for cell in self._cells:
            row = self._rows[0]
            found, lesion = self._explanation(cell, row), self._data.lesion(row)
            if found.segments is not None and cell[0] not in panels:
                panels[cell[0]] = LimePanel(
                    cell[0],
                    *self._name(row),
                    segment_borders(found.image, found.segments),
                    overlay(found.image, found.attribution),
                    overlay(found.image, top_regions(found)),
                    None if lesion is None else outlined(found.image, lesion),
                )
        return list(panels.values())

    def augmented(self) -> dict[str, list[np.ndarray]]:
        rows = np.random.default_rng(0).permutation(self._data.rows("train"))[:AUGMENTED_IMAGES]
        batch = Batch(as_batch(self._data.pixels[rows]), torch.tensor(self._data.labels[rows]))
        shown = {"original": batch.images}
        for name in self._study.arms["aug"]:
            augmentation = self._study.settings({"aug": name}).aug.instance
            # Some act on only a share of the batches; show one on which they did.
            draws = (augmentation(batch, np.random.default_rng(seed)).images for seed in range(20))
            shown[name] = next((images for images in draws if not images.equal(batch.images)), batch.images)
        return {
            name: [outlined(image) for image in images.expand(-1, 3, -1, -1).permute(0, 2, 3, 1).round().byte().numpy()]
            for name, images in shown.items()
        }

    def _name(self, row: int) -> tuple[str, str]:
        return self._data.manifest["id"][row], self._data.manifest["label"][row]

    def _explanation(self, cell: tuple[str, str], row: int) -> Explanation:
        return stored_explanation(self._cells[cell][0], self._data, row)

    def _overlay(self, row: int, attribution: np.ndarray) -> np.ndarray:
        return overlay(self._data.image(row), attribution, self._data.lesion(row))
