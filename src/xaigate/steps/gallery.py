"""The pictures of a study's report, from each arm's first replicate; mean maps pool them all."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from xaigate.augment.base import training_batch
from xaigate.explainers.base import Explanation
from xaigate.explainers.organ import organ_mask
from xaigate.metrics.class_means import class_means
from xaigate.metrics.coverage import PAPERS_TOP, best_segments
from xaigate.metrics.regions import top_regions
from xaigate.plots.overlays import outlined, overlay, segment_borders
from xaigate.reports.study_results import Captioned, GalleryCase, LimePanel
from xaigate.reports.study_words import counted, explainer_name
from xaigate.steps.evaluate import STRIP
from xaigate.steps.explain import explained_rows, stored_explanation
from xaigate.steps.graph import stages
from xaigate.steps.study import Progress

TYPICAL_CASES, WORST_CASES, AUGMENTED_IMAGES = 4, 2, 6
Cell = tuple[str, str]  # arm and explainer


class Gallery:
    def __init__(self, progress: Progress, refined: Mapping[str, str]) -> None:
        """`refined` maps refined explainers to their plain ones. They are shown by `refinements` alone."""
        study = progress.study
        self._study, self._data, self._refined = study, progress.prepared, refined
        self._replicates: dict[Cell, list[Path]] = {}  # the folders of maps
        self._cells: dict[Cell, tuple[Path, Path]] = {}  # the first replicate's maps and scores
        for stage in stages(study, "evaluate"):
            if evaluated := progress.folders.get(stage.name):
                cell, maps = (study.arm_name(stage.cell), stage.cell["explainer"]), progress.folder("explain", stage)
                self._replicates.setdefault(cell, []).append(maps)
                if (stage.cell["seed"], stage.cell["fold"]) == (study.seeds[0], 0):
                    self._cells[cell] = maps, evaluated
        self._distinct = [cell for cell in self._cells if cell[1] not in refined]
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
                {cell: self._overlay(row, self._explanation(cell, row).attribution) for cell in self._distinct},
            )
            for row, note in notes.items()
        ]

    def strips(self) -> dict[Cell, Captioned]:
        strips = {}
        for cell in self._distinct:
            if (strip := self._cells[cell][1] / STRIP).exists():
                with np.load(strip) as maps:
                    strips[cell] = [(stage, self._overlay(self._rows[0], found)) for stage, found in maps.items()]
        return strips

    def mean_maps(self) -> dict[Cell, Captioned]:
        pictures: dict[Cell, Captioned] = {}
        for cell, folders in self._replicates.items():
            if cell[1] not in self._refined:
                rows = ((maps, row) for maps in folders for row in explained_rows(maps, self._data))
                means = class_means(stored_explanation(maps, self._data, row) for maps, row in rows)
                pictures[cell] = [
                    (
                        f"{self._data.classes[target]}, {counted(mean.count, 'map')}",
                        overlay(mean.image, mean.attribution),
                    )
                    for target, mean in means.items()
                ]
        return pictures

    def refinements(self) -> list[tuple[str, Captioned]]:
        """For one arm: the first few images, then the first on which each detector fails."""
        refined = [cell for cell in self._cells if (cell[0], self._refined.get(cell[1])) in self._cells]
        if not refined:
            return []
        arm = refined[0][0]
        refined = [cell for cell in refined if cell[0] == arm]
        faulty = ([row for row in self._rows if self._explanation(cell, row).organ_fault][:1] for cell in refined)
        cells = dict.fromkeys([*((arm, self._refined[name]) for _, name in refined), *refined])
        return [
            (f"{arm}\nimage {self._name(row)[0][:8]}", [self._best_segments(cell, row) for cell in cells])
            for row in dict.fromkeys(chain(self._rows[:TYPICAL_CASES], *faulty))
        ]

    def lime_panels(self) -> list[LimePanel]:
        """For each arm, its first explainer with segments, on the first image."""
        panels: dict[str, LimePanel] = {}
        for cell in self._distinct:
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
        if list(self._study.arms["aug"]) == ["none"]:
            return {}
        rows = np.random.default_rng(0).permutation(self._data.rows("train"))[:AUGMENTED_IMAGES]
        batch = training_batch(self._data, rows)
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

    def _best_segments(self, cell: Cell, row: int) -> tuple[str, np.ndarray]:
        found, caption = self._explanation(cell, row), explainer_name(cell[1])
        shown = best_segments(found, PAPERS_TOP).astype(float)
        if cell[1] in self._refined:
            detector, given = (
                self._study.settings({"explainer": cell[1]}).explainer.instance.detector,
                self._data.organ(row),
            )
            organ = organ_mask(found.image, detector) if given is None else given
            shown[~organ & (shown == 0)] = -0.5
        fault = f": {found.organ_fault} mask, not used" if found.organ_fault else ""
        return caption + fault, self._overlay(row, shown)

    def _name(self, row: int) -> tuple[str, str]:
        return self._data.manifest["id"][row], self._data.manifest["label"][row]

    def _explanation(self, cell: Cell, row: int) -> Explanation:
        return stored_explanation(self._cells[cell][0], self._data, row)

    def _overlay(self, row: int, attribution: np.ndarray) -> np.ndarray:
        return overlay(self._data.image(row), attribution, self._data.lesion(row))
