"""The sanity check (Adebayo et al. 2018): an explanation must change when the model's weights are destroyed.

Similarity alone says little, since two random top-five masks already have a high SSIM. So the verdict asks where the
fully randomised model's maps lie between chance (0) and the trained model explained again with another seed (1).
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

import numpy as np

from xaigate.explainers.base import Case, Explainer, Explanation, image_seed
from xaigate.metrics.score import Score
from xaigate.metrics.settings import SanitySettings
from xaigate.metrics.similarity import similarities
from xaigate.models.randomise import randomised, stages_of
from xaigate.models.randomise_graph import GraphRandomiser
from xaigate.progress import track
from xaigate.scoring.classifier import Classifier
from xaigate.stats.intervals import estimate_mean

Status = Literal["pass", "fail", "inconclusive"]
MEASURES = ("ssim", "rank")
HALFWAY = 0.5
FEWEST_PATIENTS = 3
EARLY_STAGES = 2
LEAST_VARIATION = 1e-6
NO_EVIDENCE = "a constant or non-finite output is no evidence"
NO_LAYERS = "the graph has no convolution or dense layer to randomise"


@dataclass(frozen=True)
class SanityResult:
    status: Status
    scores: list[list[Score]]  # for each case
    strip: dict[str, np.ndarray]  # the first case's attribution by stage, "trained" first


def sanity_check(
    model: Classifier,
    explainer: Explainer,
    cases: Sequence[Case],
    groups: Sequence[int],
    calibration: np.ndarray,
    settings: SanitySettings,
    areas: Mapping[str, int] | None = None,
) -> SanityResult:
    """`calibration` is a batch of real images; `areas` gives, by case id, the top regions' size in a pixel map."""
    stages, destroy = _destruction(model, calibration)
    if not stages:
        unmeasured = [Score(f"sanity_position_{measure}", reason=NO_LAYERS) for measure in MEASURES]
        return SanityResult("inconclusive", [list(unmeasured) for _ in cases], {})
    explainer = explainer.limited_to(settings.samples)
    model.expect(len(cases) * (len(stages) + 2) * explainer.calls)
    likeness = _Likeness(cases, list(explainer.explain_all(model, cases)), areas or {})
    reseeded = [replace(case, seed=image_seed(case.seed, "again")) for case in cases]
    likeness.measure("_reseeded", list(explainer.explain_all(model, reseeded)))

    earliest, stages = set(stages[:EARLY_STAGES]), stages[:: 1 if settings.order == "input_first" else -1]
    families = list(_families(model, explainer, stages, earliest)) if settings.curve else []
    for family in track(families, "Randomising", len(families)):
        models = {depth: found for depth in family if (found := destroy(stages[:depth], cases[0].seed))}
        models = dict(zip(models, Classifier.together(list(models.values())), strict=True))
        for depth in family:
            likeness.record(stages[:depth], _explain_destroyed(models.pop(depth, None), explainer, cases, calibration))

    # The verdict rests on the last stage. There each image gets a network of its own, or the interval would
    # hold for one lucky draw only. The first image's draw is the cascade's.
    alone = (_explain_destroyed(destroy(stages, case.seed), explainer, [case], calibration)[0] for case in cases)
    likeness.record(stages, list(track(alone, "Fully randomising", len(cases))))

    statuses = {_judge(measure, _suffix(stages), likeness.scores, np.asarray(groups)) for measure in MEASURES}
    status: Status = "fail" if "fail" in statuses else "pass" if statuses == {"pass"} else "inconclusive"
    return SanityResult(status, [list(found.values()) for found in likeness.scores], likeness.strip)


class _Likeness:
    """How like the trained model's maps the others are."""

    def __init__(self, cases: Sequence[Case], trained: list[Explanation], areas: Mapping[str, int]) -> None:
        self._cases, self._trained, self._areas = cases, trained, areas
        self.scores: list[dict[str, Score]] = [{} for _ in cases]
        self.strip = {"trained": trained[0].attribution}

    def measure(self, suffix: str, others: Sequence[Explanation | None]) -> None:
        for case, found, before, after in zip(self._cases, self.scores, self._trained, others, strict=True):
            measured = {}
            if after is not None and np.ptp(before.attribution) > 0 and np.ptp(after.attribution) > 0:
                measured = similarities(before, after, self._areas.get(case.id), np.random.default_rng(case.seed))
            for measure in MEASURES:
                name = f"sanity_{measure}{suffix}"
                found[name] = Score(name, *measured[measure]) if measured else Score(name, reason=NO_EVIDENCE)

    def record(self, destroyed: list[str], maps: Sequence[Explanation | None]) -> None:
        self.measure(_suffix(destroyed), maps)
        if maps[0] is not None:
            self.strip[destroyed[-1]] = maps[0].attribution


def _suffix(destroyed: list[str]) -> str:
    return f"/{len(destroyed)}_{destroyed[-1]}"


def _families(model: Classifier, explainer: Explainer, stages: list[str], earliest: set[str]) -> Iterator[list[int]]:
    """The depths before the last. Those that agree on the earliest stages have much of their work in common."""
    for _, found in groupby(range(1, len(stages)), lambda depth: earliest.intersection(stages[:depth])):
        family = list(found)
        shared = not explainer.adaptive and model.can_run_together(len(family))
        yield from [family] if shared else ([depth] for depth in family)


def _destruction(
    model: Classifier, calibration: np.ndarray
) -> tuple[list[str], Callable[[list[str], int], Classifier | None]]:
    """The model's stages, input first, and what makes a copy with some of them redrawn from a seed."""
    if not model.has_weights:
        graphs = GraphRandomiser(model.graph, calibration)
        return list(graphs.stages), lambda stages, seed: model.with_graph(graphs.randomised(stages, seed))

    def destroy(stages: list[str], seed: int) -> Classifier | None:
        network = randomised(model.network, stages, calibration, seed=seed)
        finite = all(tensor.isfinite().all() for tensor in network.state_dict().values())
        return model.with_network(network, calibration[:2]) if finite else None

    return list(stages_of(model.network)), destroy


def _explain_destroyed(
    destroyed: Classifier | None, explainer: Explainer, cases: Sequence[Case], calibration: np.ndarray
) -> Sequence[Explanation | None]:
    if destroyed is None or not destroyed.predict(calibration[:4]).std(axis=0).max() > LEAST_VARIATION:
        return [None] * len(cases)
    return list(explainer.explain_all(destroyed, cases))


def _judge(measure: str, last: str, scores: list[dict[str, Score]], groups: np.ndarray) -> Status:
    """Adds each case's `sanity_position_MEASURE` to its scores, and holds their interval to halfway."""
    destroyed, chance = np.array(
        [(s[f"sanity_{measure}{last}"].value, s[f"sanity_{measure}{last}"].chance) for s in scores]
    ).T
    reseeded = np.array([found[f"sanity_{measure}_reseeded"].value for found in scores])
    known = ~np.isnan(destroyed + reseeded)
    gap = (reseeded - chance)[known].mean() if known.any() else 0.0
    # Dividing by the mean gap, not each image's own, keeps one unstable image from swamping the rest.
    positions = HALFWAY + (destroyed - (chance + reseeded) / 2) / (gap if gap > 0 else np.nan)
    name = f"sanity_position_{measure}"
    reason = "explanations do not repeat under another seed" if known.any() and gap <= 0 else NO_EVIDENCE
    for found, position in zip(scores, positions, strict=True):
        found[name] = Score(name, reason=reason) if np.isnan(position) else Score(name, float(position), 0.0)
    if gap <= 0 or len(set(groups[known])) < FEWEST_PATIENTS:
        return "inconclusive"
    estimate = estimate_mean(positions, groups)
    return "pass" if estimate.high < HALFWAY else "fail" if estimate.low > HALFWAY else "inconclusive"
