"""The figures of docs/abele.md, on a prepared set's test split, for the class that the model predicts.

python -m benchmarks.abele_study --model BUNDLE --autoencoder DIR --data DIR [--out DIR]
"""

import argparse
from collections.abc import Iterator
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
) -> np.ndarray:
    """Prints the scores, and returns which of the rows keep their class."""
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
    return kept["autoencoder"]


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


def faithfulness(model: xaigate.Classifier, abele: AbeleExplanation, samples: int, seed: int) -> Iterator[dict]:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "autoencoder", "data"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--images", type=int, default=50)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--out", type=Path, help="a folder for the latent map and each explanation's files")
    options = parser.parse_args()
    model, autoencoder = xaigate.Classifier.load(options.model), xaigate.Autoencoder.load(options.autoencoder)
    data, abele = PreparedSet(options.data), xaigate.Abele(str(options.autoencoder), options.samples)
    rows = choose_rows(data, "test", len(data), seed=0)
    kept = reconstruction(model, autoencoder, data, rows)
    latent = latent_map(autoencoder, data)
    print(f"\nMDS stress {np.round(latent.stress, 3)}\n{latent.pairs.round(3).to_string()}", flush=True)
    if options.out:
        latent.save(options.out)

    # The maps are compared on the first images, whatever their reconstruction; the audit adds more that keep theirs.
    first, audits, areas = rows[: options.images], [], []
    chosen = np.union1d(first, rows[kept][: options.images])
    for row in track(chosen, "Explaining", len(chosen)):
        image_id, group = data.manifest.loc[row, ["id", "group"]]
        found = abele.explain(model, data.image(row), seed=(seed := image_seed(0, image_id)))
        audits.append({"keeps class": found.keeps_class, "group": group, **audit(model, autoencoder, found)})
        if row in first:
            areas += [area | {"group": group} for area in faithfulness(model, found, options.samples, seed)]
        if options.out:
            found.save(options.out / f"{image_id}.npz")
    show("Exemplars and counter-exemplars", audits, ["keeps class"])
    show("Areas under the curves", areas, ["fill", "map"])


if __name__ == "__main__":
    main()
