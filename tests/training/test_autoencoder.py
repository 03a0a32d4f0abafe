import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.decomposition import PCA

from tests.devices import DEVICES, needs_gpu
from xaigate import Abele, Autoencoder, BadInput
from xaigate.errors import Refused
from xaigate.explainers.abele import latent
from xaigate.models.autoencoder_network import AdversarialAutoencoder
from xaigate.models.autoencoder_settings import SIDES, AutoencoderSettings
from xaigate.training import autoencoder as training
from xaigate.training.autoencoder_optimiser import orthogonalised
from xaigate.training.autoencoder_scores import COLLAPSED, diversity, held_out_scores, images_of, pca, rmse, thumbnails
from xaigate.training.checkpoint import Checkpoint

SMALL = AutoencoderSettings(side=28, latent=32, steps=120, growing_steps=30, batch=16, learning_rate=0.005)
TINY = AutoencoderSettings(side=14, latent=4, steps=6, growing_steps=3, batch=4)


@pytest.fixture(scope="module")
def trained(phantoms, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    training.train_autoencoder(phantoms, SMALL, folder, device="cpu")
    return folder


@pytest.fixture
def autoencoder(trained):
    return Autoencoder.load(trained / "autoencoder", device="cpu")


def test_each_size_gets_the_nearest_stage():
    sizes = {16: 14, 56: 56, 64: 56, 96: 112, 224: 224, 299: 224, 4096: 224}
    assert {size: SIDES[AutoencoderSettings().stages(size) - 1] for size in sizes} == sizes
    with pytest.raises(BadInput, match=r"autoencoder\.side must be null or one of \(7, 14"):
        AutoencoderSettings(side=64)


@torch.no_grad()
def test_six_stages_grow_without_forgetting():
    torch.manual_seed(0)
    network = AdversarialAutoencoder(3, 256, 6)
    assert network.discriminator.second.weight.shape == (3000, 3000)
    torch.nn.init.normal_(network.decoder.paint[0].weight)
    pixels = torch.rand(1, 3, 224, 224)
    codes = network.encoder(torch.nn.functional.avg_pool2d(pixels, 32))
    torch.testing.assert_close(network.encoder(pixels), codes)
    pictures = [network.decoder(codes, stage) for stage in range(1, 7)]
    assert tuple(picture.shape[-1] for picture in pictures) == SIDES
    torch.testing.assert_close(pictures[1], torch.nn.functional.interpolate(pictures[0], 14, mode="bilinear"))


def test_minibatch_discrimination_follows_its_formula():
    critic = AdversarialAutoencoder(1, 4, 1).discriminator.requires_grad_(False)
    logits, places = critic.alone(torch.randn(6, 4), 1)
    assert places.shape == (16, 6, 5)
    for i, judged in enumerate(critic.among(logits, places)):
        crowding = sum(torch.exp(-(places[:, i] - places[:, j]).abs().sum(1)) for j in range(6) if j != i) / 5
        torch.testing.assert_close(judged, logits[i] + crowding @ critic.crowding.weight[0])


def test_orthogonalising_gives_about_the_polar_factor():
    matrix = torch.randn(40, 12, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, -1.5, 12)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(left.T @ orthogonalised(matrix) @ right.T, torch.eye(12), atol=0.35, rtol=0)


def test_grey_images_of_an_odd_size_are_learnt(trained, autoencoder, phantoms):
    metrics, images = json.loads((trained / "metrics.json").read_text()), images_of(phantoms, phantoms.rows("test"))
    errors = np.sqrt(((autoencoder.decode(autoencoder.encode(images)) / 255 - images / 255) ** 2).mean(axis=(1, 2, 3)))
    labels = phantoms.manifest["label"][phantoms.rows("test")].to_numpy()
    assert metrics["rmse"] == pytest.approx(errors.mean(), rel=1e-3) and metrics["rmse"] < metrics["rmse_thumbnail"]
    assert metrics["classes"]["lesion"]["rmse"] == pytest.approx(errors[labels == "lesion"].mean(), rel=1e-3)
    assert not metrics["collapsed"] and (autoencoder.size, autoencoder.side) == (64, 28)
    assert autoencoder.data_digest == phantoms.digest and (np.diff(autoencoder.influence) <= 0).all()
    assert pd.read_csv(trained / "curves.csv")["side"].tolist() == [7, 14, 28]
    assert {path.name for path in (trained / "figures").iterdir()} == {
        f"{kind}_{side:03}.png" for kind in ("reconstructions", "samples") for side in (7, 14, 28)
    }


def test_abele_explains_a_trained_two_class_model(trained, autoencoder, classifier, phantoms):
    for row in phantoms.rows("test")[:2]:
        found = Abele(str(trained / "autoencoder"), samples=200).explain(classifier, phantoms.image(row))
        assert set(classifier.classify(found.exemplars)) == {found.target}
        assert set(classifier.classify(found.counter_exemplars)) == {1 - found.target}
        assert found.rule.holds(found.exemplar_points).all() and autoencoder.valid(found.exemplar_points).all()


def test_validity_ignores_the_batch_and_rotation_changes_nothing(autoencoder):
    points = np.random.default_rng(0).standard_normal((20, SMALL.latent))
    validity, pictures = autoencoder.validity(points), autoencoder.decode(points)
    assert autoencoder.validity(points[[0] * 9]) == pytest.approx(validity[0], abs=1e-5)
    axes = np.linalg.qr(np.random.default_rng(1).standard_normal((SMALL.latent,) * 2))[0]
    autoencoder.network.rotate(torch.tensor(axes).float())
    turned = Autoencoder(autoencoder.network, autoencoder.preprocessing, "")
    assert turned.validity(points @ axes) == pytest.approx(validity, abs=1e-4)
    assert abs(turned.decode(points @ axes) - pictures.astype(int)).max() <= 1


@needs_gpu
def test_the_gpu_agrees_with_the_cpu(trained, autoencoder, phantoms):
    on_gpu, images = Autoencoder.load(trained / "autoencoder", device="cuda"), images_of(phantoms, np.arange(8))
    points = autoencoder.encode(images)
    assert rmse(on_gpu.decode(on_gpu.encode(images)), autoencoder.decode(points)).max() < 0.005
    assert on_gpu.validity(points) == pytest.approx(autoencoder.validity(points), abs=0.01)


def test_the_baselines_are_those_of_scikit_learn_and_pillow(autoencoder, phantoms):
    autoencoder.side, rows, images = 64, phantoms.rows("train"), images_of(phantoms, phantoms.rows("test"))
    stock = PCA(SMALL.latent, svd_solver="full").fit(phantoms.pixels[rows].reshape(len(rows), -1))
    expected = stock.inverse_transform(stock.transform(images[..., 0].reshape(len(images), -1))).clip(0, 255)
    assert abs(pca(autoencoder, phantoms, rows)(images)[..., 0].reshape(expected.shape) - expected).max() < 1
    images = images[:, 4:-4, 4:-4]
    enlarged = np.stack([Image.fromarray(image).reduce(8).resize((56, 56), Image.BICUBIC) for image in images])
    assert rmse(images, thumbnails(images)).mean() == pytest.approx(rmse(images, enlarged).mean(), rel=0.03)


@pytest.mark.parametrize("modes", [1, 2, 10])
def test_diversity_catches_a_collapse_onto_a_few_pictures_even_under_noise(phantoms, modes):
    rng = np.random.default_rng(0)
    real, others = np.split(images_of(phantoms, rng.permutation(len(phantoms))[:200]), 2)
    collapsed = (others[rng.integers(modes, size=100)] + rng.normal(0, 3, others.shape)).clip(0, 255).astype(np.uint8)
    assert diversity(collapsed, real) < COLLAPSED and diversity(others, real) == pytest.approx(1, abs=0.2)


def test_a_collapsed_decoder_is_reported(autoencoder, phantoms):
    autoencoder.network.colour[1:] = 0  # its samples still differ, along a single line
    assert held_out_scores(autoencoder, phantoms)["collapsed"]


@pytest.mark.parametrize("device", DEVICES)
def test_a_killed_run_resumes_to_the_same_weights(phantoms, tmp_path, monkeypatch, device):
    def run(name, **options):
        (tmp_path / name).mkdir(exist_ok=True)
        training.train_autoencoder(phantoms, TINY, tmp_path / name, device=device, **options)
        return Autoencoder.load(tmp_path / name / "autoencoder").network.state_dict()

    def save_and_die(*given):
        save(*given)
        raise KeyboardInterrupt

    save, checkpoint = Checkpoint.save, tmp_path / "checkpoint"
    monkeypatch.setattr(training, "ROUND", 3)
    whole = run("whole")
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_die)
        for _ in range(3):  # between stages, within one, and after the last
            with pytest.raises(KeyboardInterrupt):
                run("resumed", checkpoint=checkpoint)
    resumed = run("resumed", checkpoint=checkpoint)
    if device == "cpu":  # CUDA adds up the gradient of an enlargement in no fixed order
        torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    curves = [pd.read_csv(tmp_path / name / "curves.csv") for name in ("whole", "resumed")]
    pd.testing.assert_frame_equal(*curves, rtol=0.05)
    assert len(list((tmp_path / "resumed" / "figures").iterdir())) == 4


def test_divergence_is_refused(phantoms, tmp_path):
    with pytest.raises(Refused, match=r"Lower autoencoder\.learning_rate"):
        training.train_autoencoder(phantoms, replace(TINY, learning_rate=1e20), tmp_path, device="cpu")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("weights.safetensors", lambda content: content[:1000], "damaged or incomplete"),
        ("weights.safetensors", lambda content: content[:-4] + b"\1\2\3\4", "not those that were stored"),
        ("autoencoder.json", lambda content: content[:20], "not a stored autoencoder"),
        ("autoencoder.json", lambda content: b'{"format_version": 2}', "has format 2"),
        ("autoencoder.json", lambda content: b'{"format_version": 1}', "has no digests"),
        ("autoencoder.json", lambda content: content.replace(b'"stages": 3', b'"stages": 9'), "damaged or incomplete"),
    ],
)
def test_a_spoilt_folder_is_refused(trained, tmp_path, file, spoil, message):
    folder = shutil.copytree(trained / "autoencoder", tmp_path / "copy")
    (folder / file).write_bytes(spoil((folder / file).read_bytes()))
    with pytest.raises(BadInput, match=message):
        Autoencoder.load(folder)


def test_wrong_arrays_are_refused(autoencoder):
    for images in (np.zeros((64, 64, 3), np.uint8), np.zeros((1, 64, 64, 3))):
        with pytest.raises(BadInput, match="uint8 images as N×H×W×3"):
            autoencoder.encode(images)
    for points in (np.zeros((1, 5)), np.full((1, SMALL.latent), np.nan)):
        with pytest.raises(BadInput, match="finite and of shape N×32"):
            autoencoder.decode(points)


def test_the_latent_map_is_bounded_and_stored(autoencoder, phantoms, tmp_path, monkeypatch):
    monkeypatch.setattr(latent, "MOST_POINTS", 120)
    latent.latent_map(autoencoder, phantoms).save(tmp_path)
    found = latent.LatentMap.load(tmp_path)
    assert found.points["label"].value_counts().tolist() == [60, 60] and found.stress[1] < found.stress[0]
    assert found.points.merge(phantoms.manifest.rename(columns={"id": "image"})).shape[0] == 120
    assert found.pairs["n"].tolist() == [found.points["split"].ne("train").sum()]
    assert [len(figure.axes[0].lines) for figure in found.figures().values()] == [2, 2]
    with pytest.raises(BadInput, match="no readable latent map"):
        latent.LatentMap.load(tmp_path / "absent")


def test_scaling_recovers_a_plane():
    rng = np.random.default_rng(0)
    plane = rng.standard_normal((30, 2))
    places, stress = latent.scaled(plane @ np.linalg.qr(rng.standard_normal((20, 2)))[0].T, 2)
    np.testing.assert_allclose(*(torch.pdist(torch.tensor(points)) for points in (places, plane)), atol=1e-6)
    assert stress < 1e-6


def test_the_forest_is_scored_on_held_out_points():
    """Classes a and b share one cloud, which a forest separates perfectly on the points that it was fitted to."""
    rng, labels = np.random.default_rng(0), np.tile(["a", "a", "b", "c"], 60)
    points = pd.DataFrame(rng.standard_normal((240, 2)) + 9 * (labels == "c")[:, None], columns=["x", "y"])
    points = points.assign(label=labels, split=np.repeat(["train", "val", "test"], [120, 60, 60]))
    pairs = latent.pair_scores(points, np.arange(240)).set_index(["first", "second"])
    mixed = pairs.loc["a", "b"]
    assert mixed.low < 0.5 < mixed.high < 0.75 and mixed.accuracy_chance == pytest.approx(2 / 3) and mixed.n == 90
    assert pairs.loc["a", "c"].balanced_accuracy == 1 == pairs.loc["b", "c"].accuracy
