"""The figures of docs/abele.md, on a prepared set's test split, for the class that the model predicts.

python -m benchmarks.abele_study --model BUNDLE --autoencoder DIR --data DIR --out DIR

Each image's results are kept in --out, so that a stopped run goes on. Empty it when anything else changes.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import xaigate
from xaigate.data.store import PreparedSet
from xaigate.explainers.abele import AbeleExplanation
from xaigate.explainers.abele.latent import latent_map
from xaigate.explainers.base import image_seed
from xaigate.metrics.deletion import deletion_curves
from xaigate.progress import track
from xaigate.stats.intervals import estimate_mean
from xaigate.steps.cases import choose_rows
from xaigate.training.autoencoder_scores import held_out_scores, images_of, pca, rmse, thumbnails

PARTS = ("reconstruction", "latent", "explanations")


def show(title: str, rows: list[dict[str, Any]], by: list[str]) -> None:
    """The mean of every other column, with its 95% interval over the patient groups in `group`."""

    def interval(values: pd.Series, groups: pd.Series) -> str:
        found = estimate_mean(values.to_numpy(float), groups.to_numpy())
        return f"{found.mean:.3f} ({found.low:.3f} to {found.high:.3f})"

    lines = {
        key: {"n": len(part)} | {name: interval(part[name], part.group) for name in part.drop(columns=[*by, "group"])}
        for key, part in pd.DataFrame(rows).groupby(by, sort=False)
    }
    print(f"\n{title}\n{pd.DataFrame(lines).T.to_string()}", flush=True)


def reconstruction(
    model: xaigate.Classifier, autoencoder: xaigate.Autoencoder, data: PreparedSet, rows: np.ndarray
) -> None:
    scores, images = held_out_scores(autoencoder, data), images_of(data, rows)
    print(pd.DataFrame(scores.pop("classes")).T.round(4), scores, sep="\n")
    rebuilt = {
        "autoencoder": autoencoder.decode(autoencoder.encode(images)),
        "thumbnail": thumbnails(images),
        "pca": pca(autoencoder, data, data.rows("train"))(images),
    }
    classes = model.classify(images)
    kept = {name: model.classify(others) == classes for name, others in rebuilt.items()}
    table = data.manifest.iloc[rows][["label", "group"]].assign(**kept)
    both = pd.concat([table.assign(label="all"), table.sort_values("label")])
    show("The reconstruction keeps the model's class", both.to_dict("records"), ["label"])


def audit(model: xaigate.Classifier, autoencoder: xaigate.Autoencoder, found: AbeleExplanation) -> dict[str, Any]:
    """The promises, checked again from the pictures and points, and how near those lie to the image."""
    exemplars, counter = found.exemplars, found.counter_exemplars
    return {
        "both": len(exemplars) > 0 and len(counter) > 0,
        "sound": found.rule.holds(found.exemplar_points).all()
        and autoencoder.valid(np.concatenate([found.exemplar_points, found.counter_points])).all()
        and (model.classify(exemplars) == found.target).all()
        and (model.classify(counter) != found.target).all(),
        "counter_rule": bool(found.counter_rules),
        "conditions": len(found.rule.conditions),
        **{name: getattr(found, name) for name in ("fidelity", "fidelity_heldout", "fidelity_heldout_chance")},
        "rmse_reconstruction": rmse(found.image[None], found.reconstruction[None])[0],
        "rmse_exemplars": rmse(found.image[None], exemplars).mean() if len(exemplars) else np.nan,
        "rmse_best_counter": rmse(found.image[None], counter[:1])[0] if len(counter) else np.nan,
    }


def faithfulness(model: xaigate.Classifier, abele: xaigate.Explanation, samples: int, seed: int) -> Iterator[dict]:
    image, target, rng = abele.image, abele.target, np.random.default_rng(seed)
    lime = xaigate.Lime(samples=samples, estimator="classic", scale_kernel=True).explain(model, image, target, seed)
    maps = {
        "ABELE": abele,
        "ABELE, absolute": replace(abele, attribution=abs(abele.attribution)),
        "LIME": lime,
        "LORE": xaigate.Lore(samples=samples, scale_kernel=True).explain(model, image, target, seed),
        "random pixels": xaigate.Explanation(image, target, rng.random(image.shape[:2])),
        "random segments": replace(lime, weights=rng.random(len(lime.weights))),
    }
    for fill_name, fill in (("blur", None), ("black", np.zeros_like(image))):
        for name, found in maps.items():
            deletion, insertion = deletion_curves(model, found, seed, random_orders=1, fill=fill).scores()
            yield {
                "fill": fill_name,
                "map": name,
                "deletion": deletion.value,
                "insertion": insertion.value,
                "deletion less control": deletion.value - deletion.chance,
                "insertion less control": insertion.value - insertion.chance,
            }


def explanations(
    model: xaigate.Classifier, autoencoder: xaigate.Autoencoder, data: PreparedSet, options: argparse.Namespace
) -> None:
    """Exemplars are audited on the first images that keep their class; maps are compared on the first of all."""
    rows, abele = choose_rows(data, "test", len(data), seed=0), xaigate.Abele(str(options.autoencoder), options.samples)
    images = images_of(data, rows)
    kept = model.classify(autoencoder.decode(autoencoder.encode(images))) == model.classify(images)

    def audited(row: int, seed: int) -> list[dict[str, Any]]:
        found = abele.explain(model, data.image(row), seed=seed)
        found.save(options.out / f"{row}.npz")
        return [{"keeps class": found.keeps_class, **audit(model, autoencoder, found)}]

    def compared(row: int, seed: int) -> list[dict[str, Any]]:
        measured(audited, row)
        found = xaigate.Explanation.load(options.out / f"{row}.npz", data.image(row))
        return list(faithfulness(model, found, options.samples, seed))

    def measured(measure: Callable[[int, int], list[dict[str, Any]]], row: int) -> list[dict[str, Any]]:
        path, (image_id, group) = options.out / f"{row}-{measure.__name__}.csv", data.manifest.loc[row, ["id", "group"]]
        if not path.exists():
            pd.DataFrame(measure(row, image_seed(0, image_id))).assign(group=group).to_csv(path, index=False)
        return pd.read_csv(path).to_dict("records")

    def table(measure: Callable[[int, int], list[dict[str, Any]]], chosen: np.ndarray) -> list[dict[str, Any]]:
        return [line for row in track(chosen, measure.__name__, len(chosen)) for line in measured(measure, row)]

    show("Images that keep their class", table(audited, rows[kept][: options.images]), ["keeps class"])
    first = rows[: options.images]
    show("Areas under the curves", table(compared, first), ["fill", "map"])
    show("The first images, whatever their reconstruction", table(audited, first), ["keeps class"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "autoencoder", "data", "out"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--images", type=int, default=50)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    model, autoencoder = xaigate.Classifier.load(options.model), xaigate.Autoencoder.load(options.autoencoder)
    data = PreparedSet(options.data)
    options.out.mkdir(parents=True, exist_ok=True)
    if "reconstruction" in options.parts:
        reconstruction(model, autoencoder, data, data.rows("test"))
    if "latent" in options.parts:
        latent = latent_map(autoencoder, data)
        print(f"\nMDS stress {np.round(latent.stress, 3)}\n{latent.pairs.round(3).to_string()}", flush=True)
    if "explanations" in options.parts:
        explanations(model, autoencoder, data, options)


if __name__ == "__main__":
    main()
