"""A model with all that could be found to go with it: its data, its autoencoder and its latent map."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from xaigate.config.settings import Settings
from xaigate.data.settings import SPLITS
from xaigate.data.store import PreparedSet
from xaigate.errors import BadInput, ServiceFailed
from xaigate.explainers.abele.latent import LatentMap
from xaigate.explainers.base import Explainer, Explanation, image_seed
from xaigate.explainers.refined import RefinedLime
from xaigate.progress import say
from xaigate.scoring.classifier import Classifier
from xaigate.steps.autoencoder import LATENT, autoencoder_for, named_autoencoder
from xaigate.steps.cases import choose_rows
from xaigate.steps.subject import Subject, data_for, open_subject
from xaigate.viewer.catalogue import Offer, first_usable, offers, short_name

NO_DATA = "The model's data was not found, so there are no cases. Start the viewer with data.root=DIR to get some."
NO_AUTOENCODER = (
    "No autoencoder was found for this model. Train one with `xaigate autoencoder MODEL`, then start again."
)
NO_LATENT_MAP = "This autoencoder was stored without a latent map."


@dataclass(frozen=True)
class Picture:
    """A case or an upload, as the model sees it."""

    id: str  # a hash of the pixels, which seeds its explanations
    pixels: np.ndarray
    label: str | None = None
    split: str | None = None
    lesion: np.ndarray | None = None
    organ: np.ndarray | None = None

    @classmethod
    def uploaded(cls, pixels: np.ndarray) -> "Picture":
        return cls(hashlib.sha256(pixels.tobytes()).hexdigest()[:16], pixels)


@dataclass(frozen=True)
class Workbench:
    title: str
    digest: str
    model: Classifier
    offers: dict[str, Offer]
    explainer: str  # the one shown first
    seed: int = 0
    data: PreparedSet | None = None
    latent: LatentMap | None = None
    no_latent: str = NO_AUTOENCODER

    @cached_property
    def rows(self) -> dict[str, int]:
        """Of each case's id."""
        return {} if self.data is None else {image: row for row, image in enumerate(self.data.manifest["id"])}

    @cached_property
    def order(self) -> dict[str, np.ndarray]:
        """Each split's rows, in the order in which `xaigate explain` takes them."""
        data = self.data
        if data is None:
            return {}
        return {split: choose_rows(data, split, len(data), self.seed) for split in SPLITS if len(data.rows(split))}

    def case(self, row: int) -> Picture:
        data = self.data
        assert data is not None
        image, label, split = data.manifest[["id", "label", "split"]].iloc[row]
        return Picture(image, data.image(row), label, split, data.lesion(row), data.organ(row))

    def explain(self, explainer: Explainer, model: Classifier, picture: Picture, target: int) -> Explanation:
        """As `xaigate explain` would. `model` may be a stand-in that counts calls."""
        seed = image_seed(self.seed, picture.id)
        if isinstance(explainer, RefinedLime):
            return explainer.refine(explainer.plain.explain(model, picture.pixels, target, seed), picture.organ)
        return explainer.explain(model, picture.pixels, target, seed)


def open_workbench(source: str | None, settings: Settings, explainer_chosen: bool) -> Workbench:
    source = source or default_source()
    subject = open_subject(source, settings)
    data = _data(subject)
    autoencoder = named_autoencoder(settings) or _own_autoencoder(subject, data)
    found = offers(settings, subject.classifier, autoencoder, NO_AUTOENCODER)
    return Workbench(
        title=source if source.startswith(("models:/", "runs:/")) else "A model from a file",
        digest=subject.digest,
        model=subject.classifier,
        offers=found,
        explainer=short_name(settings.explainer) if explainer_chosen else first_usable(found),
        seed=settings.evaluate.seed,
        data=data,
        latent=_latent(autoencoder),
        no_latent=NO_LATENT_MAP if autoencoder else NO_AUTOENCODER,
    )


def default_source() -> str:
    from xaigate.release.ledger import CHAMPION
    from xaigate.steps.compare import CANDIDATE
    from xaigate.tracking.default_model import default_version
    from xaigate.tracking.store import connect

    source = default_version(connect(), CHAMPION, CANDIDATE).uri
    say(f"Model: {source}")
    return source


def _data(subject: Subject) -> PreparedSet | None:
    """Data that was asked for must open; the model's own may be elsewhere."""
    asked = subject.settings.data
    try:
        return data_for(subject)
    except BadInput as fault:
        if asked.root or asked.prepared or asked.name:
            raise
        say(f"Uploads only, with no cases. {fault}")
        return None


def _own_autoencoder(subject: Subject, data: PreparedSet | None) -> Path | None:
    try:
        return autoencoder_for(subject, data)
    except ServiceFailed as fault:  # a model on disk needs no registry
        say(f"The registry was not searched for an autoencoder. {fault}")
        return None


def _latent(autoencoder: Path | None) -> LatentMap | None:
    return LatentMap.load(autoencoder / LATENT) if autoencoder and (autoencoder / LATENT).is_dir() else None
