"""How good an autoencoder is. Pixel error flatters any blur, so it stands beside a thumbnail's and PCA's."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.spatial.distance import pdist, squareform

from xaigate.data.store import PreparedSet
from xaigate.models.autoencoder import Autoencoder, to_images, to_pixels
from xaigate.models.autoencoder_network import resized
from xaigate.models.autoencoder_settings import SIDES

COLLAPSED = 0.25  # of `diversity`
MOST_IMAGES, MOST_SAMPLES = 2000, 256
PIXELS_PER_CALL = 64 * 224**2


def images_of(data: PreparedSet, rows: np.ndarray) -> np.ndarray:
    return np.stack([data.image(row) for row in rows])


def batches(data: PreparedSet, rows: np.ndarray) -> Iterator[np.ndarray]:
    """The rows' images, so few at a time that large ones fit in memory."""
    count = max(1, PIXELS_PER_CALL // data.preprocessing.size**2)
    return (images_of(data, rows[start : start + count]) for start in range(0, len(rows), count))


def some_rows(data: PreparedSet, rows: np.ndarray, most: int, seed: int) -> np.ndarray:
    """At most so many of `rows`, at random, with the classes taking turns so that rare ones are kept."""
    rows = np.random.default_rng(seed).permutation(rows)
    turns = pd.Series(rows).groupby(data.labels[rows]).cumcount().to_numpy()
    return rows[np.argsort(turns, kind="stable")[:most]]


def rmse(images: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Of each pair of uint8 N×H×W×3 images, on pixels in 0..1."""
    return np.sqrt(np.mean((images.astype(np.float32) - others) ** 2, axis=(1, 2, 3))) / 255


def diversity(samples: np.ndarray, images: np.ndarray) -> float:
    """How far a sample lies from its nearest fellow, over the same among as many real images.

    About 1 is as varied as the data, and 0 is collapse. Mean distances would miss a collapse onto a few unlike
    pictures. Both are taken at 14 px, so that neither blur nor noise counts.
    """

    def spacing(pictures: np.ndarray) -> float:
        small = resized(to_pixels(pictures[: min(len(samples), len(images))], 3), min(SIDES[1], pictures.shape[1]))
        distances = squareform(pdist(small.flatten(1).numpy())) / small[0].numel() ** 0.5
        np.fill_diagonal(distances, np.inf)
        return float(np.median(distances.min(axis=1)))

    real = spacing(images)
    return spacing(samples) / real if 0 < real < np.inf else np.nan


def thumbnails(images: np.ndarray) -> np.ndarray:
    """Reduced to 7×7 and enlarged again, bicubically."""
    return to_images(resized(resized(to_pixels(images, 3), SIDES[0]), images.shape[1]))


def pca(autoencoder: Autoencoder, data: PreparedSet, rows: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Reconstruction from as many principal components of `rows` as the autoencoder has features, at its side."""
    colours, side = autoencoder.network.colours, autoencoder.side

    def flat(images: np.ndarray) -> torch.Tensor:
        return resized(to_pixels(images, colours), side).flatten(1)

    fitted = torch.empty(len(rows), colours * side**2)
    for index, row in enumerate(rows):
        fitted[index] = flat(data.image(row)[None])[0]
    fitted -= (mean := fitted.mean(0))
    squares, mixes = (part[..., -autoencoder.latent :] for part in torch.linalg.eigh((fitted @ fitted.T).double()))
    kept = squares > 1e-6 * squares[-1]
    components = (mixes[:, kept] / squares[kept].sqrt()).T.float() @ fitted

    def reconstructed(images: np.ndarray) -> np.ndarray:
        rebuilt = (flat(images) - mean) @ components.T @ components + mean
        return to_images(resized(rebuilt.view(-1, colours, side, side), images.shape[1]))

    return reconstructed


def held_out_scores(autoencoder: Autoencoder, data: PreparedSet, seed: int = 0) -> dict[str, Any]:
    """On the test split, or the validation split where there is none. RMSE is the mean of the images' own."""
    split, rng = "test" if len(data.rows("test")) else "val", np.random.default_rng(seed)
    rows = rng.permutation(data.rows(split))[:MOST_IMAGES]
    by_pca = pca(autoencoder, data, rng.permutation(data.rows("train"))[:MOST_IMAGES])
    parts, small = [], []
    for images in batches(data, rows):
        small.append(to_images(resized(to_pixels(images, 3), SIDES[1])))
        points = autoencoder.encode(images)
        rebuilt = {"rmse": autoencoder.decode(points), "rmse_thumbnail": thumbnails(images), "rmse_pca": by_pca(images)}
        errors = {name: rmse(images, others) for name, others in rebuilt.items()}
        parts.append(pd.DataFrame(errors | {"valid_images": autoencoder.valid(points)}))
    table = pd.concat(parts, ignore_index=True).astype(float)
    classes = table.drop(columns="valid_images").groupby(data.manifest["label"].to_numpy()[rows])
    draws = rng.standard_normal((MOST_SAMPLES, autoencoder.latent))
    varied = diversity(autoencoder.decode(draws, SIDES[1]), np.concatenate(small))
    return {
        "split": split,
        "images": len(rows),
        "side": autoencoder.side,
        **table.mean().to_dict(),
        "valid_prior": float(np.mean(autoencoder.valid(draws))),
        "diversity": None if np.isnan(varied) else varied,
        "collapsed": bool(varied < COLLAPSED),
        "classes": classes.mean().assign(images=classes.size()).to_dict("index"),
    }
