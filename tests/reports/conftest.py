"""A made-up study whose truth is known."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from xaigate.reports.study_results import GalleryCase, LimePanel, StudyResults

STAGES = ("conv0", "block1", "block2", "classifier")


def picture(rng):
    return rng.integers(0, 256, (4, 4, 3), dtype=np.uint8).repeat(16, axis=0).repeat(16, axis=1)


def predictions_of(rng, images, skill, n_classes):
    logits = rng.normal(0, 0.6, (len(images), n_classes))
    # Every model does worse at the south site.
    margin = skill + images["ease"] - (images["subgroup_site"] == "south")
    probabilities = softmax(logits + np.eye(n_classes)[images["label"]] * margin.to_numpy()[:, None], axis=1)
    columns = {f"p{k}": probabilities[:, k] for k in range(n_classes)}
    return images.drop(columns="ease").assign(predicted=probabilities.argmax(axis=1), **columns)


def scores_of(rng, images, explainer, lift):
    truths = {"overlap": (0.1 * lift, 0.1), "overlap_centre": (0.15, 0.1), "lesion_lift": (lift, 1.0)}
    if explainer == "lime":
        truths |= {"fidelity": (0.5, 0.01), "fidelity_heldout": (0.45, 0.0)}
    for measure, chance in ("ssim", 0.66), ("rank", 0.0):
        truths[f"sanity_{measure}_reseeded"] = (0.9, chance)
        truths |= {f"sanity_{measure}/{k}_{name}": (chance + 0.1 / k**2, chance) for k, name in enumerate(STAGES, 1)}
    for metric, (mean, chance) in truths.items():
        rows = images[["image", "group", "label"]].head(6 if metric.startswith("sanity") else 40)
        # The last class has no lesions.
        blank = (rows["label"] == images["label"].max()) & metric.startswith(("overlap", "lesion"))
        values = np.where(blank, np.nan, rng.normal(mean, 0.15 * mean + 0.01, len(rows)))
        chances = np.where(blank, np.nan, rng.normal(chance, 0.03 * metric.startswith("sanity"), len(rows)))
        reason = np.where(blank, "not annotated", "")
        yield rows.assign(explainer=explainer, metric=metric, value=values, chance=chances, reason=reason)


def plant(arms=("none", "flip_crop", "trivial"), seeds=3, folds=1, classes=("COVID-19", "Pneumonia", "Normal"), n=300):
    """`trivial` is the most accurate and alone looks at lesions, `flip_crop` avoids them, and fidelity is all alike."""
    rng = np.random.default_rng(0)
    group = rng.permutation(n) // 2
    images = pd.DataFrame(
        {
            "image": [f"{value:016x}" for value in rng.integers(2**63, size=n)],
            "group": group,
            "label": group % len(classes),
            "fold": group // len(classes) % folds,
            "subgroup_site": np.where(group < n / 6, "south", "north"),
            "ease": rng.normal(0, 0.5, n)[group],
        }
    )
    predictions, curves, scores, sanity = [], [], [], []
    for arm, seed, (fold, tested) in itertools.product(arms, range(seeds), images.groupby("fold")):
        cell, skill = {"arm": arm, "seed": seed, "fold": fold}, 2.8 if arm == "trivial" else 1.5
        predictions.append(predictions_of(rng, tested, skill, len(classes)).assign(split="test", **cell))
        # Validation rows are hopeless, so any that leak into the report show.
        predictions.append(predictions_of(rng, tested, -9, len(classes)).assign(split="val", **cell))
        loss = np.exp(-np.arange(12) / 3) + 0.5 / skill + rng.normal(0, 0.02, 12)
        curve = {"train_loss": 0.8 * loss, "val_loss": loss, "learning_rate": 1e-3}
        curve |= {"val_accuracy": 1 - loss / 2, "val_balanced_accuracy": 0.98 - loss / 2}
        curves.append(pd.DataFrame({"epoch": range(1, 13), **curve, **cell}))
        for explainer in "lime", "shap":
            lift = {"trivial": 3.0, "flip_crop": 0.3}.get(arm, 1.0)
            scores.append(pd.concat(scores_of(rng, tested, explainer, lift)).assign(**cell))
            failed = (arm, seed, fold, explainer) == ("flip_crop", 0, 0, "shap")
            sanity.append(cell | {"explainer": explainer, "status": "fail" if failed else "pass"})
    cells = list(itertools.product(arms, ("lime", "shap")))
    return StudyResults(
        name="planted",
        data_name="phantoms",
        data_digest="0123456789abcdef",
        classes=classes,
        arms=arms,
        predictions=pd.concat(predictions),
        curves=pd.concat(curves),
        scores=pd.concat(scores),
        sanity=pd.DataFrame(sanity),
        gallery=[GalleryCase("abc", classes[0], "worst overlap", picture(rng), {cell: picture(rng) for cell in cells})],
        strips={cell: [(stage, picture(rng)) for stage in ("trained", *STAGES)] for cell in cells},
        lime_panels=[LimePanel(arms[0], "abc", classes[0], picture(rng), picture(rng), picture(rng), None)],
        augmented={name: [picture(rng) for _ in range(6)] for name in ("original", *arms[1:])},
        candidate=f"The candidate is {arms[-1]}, seed 0, which has the best balanced accuracy on validation data.",
        settings={"model": "resnet18", "train.epochs": "12"},
    )


@pytest.fixture(scope="session")
def planted_study():
    return plant
