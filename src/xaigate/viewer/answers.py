"""What the API answers with. No field holds a file name, a patient or a group."""

from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field

from xaigate.explainers.abele.explanation import AbeleExplanation, RuleExplanation
from xaigate.explainers.base import Explanation
from xaigate.models.graph import Signature
from xaigate.plots.overlays import overlay
from xaigate.stats.decisions import answered, decide
from xaigate.viewer.jobs import State
from xaigate.viewer.pictures import as_png

EXEMPLARS = 4
LEAST_SWING = 0.001
ABELE_LEGEND = ("Darker than the exemplars", "Brighter than the exemplars")
Png = Annotated[str, Field(description="A PNG as a data: URL.")]


class ExplainerOffer(BaseModel):
    name: str
    title: str
    missing: str | None = Field(description="Why it cannot be used; null if it can.")


class Limits(BaseModel):
    upload_bytes: int
    upload_pixels: int
    uploads: int
    upload_seconds: int


class About(BaseModel):
    model: str
    digest: str
    classes: list[str]
    size: int = Field(description="The side of the model's input, in pixels.")
    activation: str = Field(description="With `sigmoid`, probabilities need not sum to 1.")
    threshold: float | None = Field(description="Of two classes, the second is predicted from this probability up.")
    unknown_below: float | None
    explainers: list[ExplainerOffer]
    explainer: str = Field(description="The default.")
    splits: dict[str, int] = Field(description="Cases in each split.")
    missing: dict[str, str] = Field(description="Why there are no `cases`, or no `latent` map.")
    limits: Limits


class Prediction(BaseModel):
    predicted: str
    unknown: bool = Field(description="True if the predicted class's probability is under `unknown_below`.")
    probabilities: dict[str, float]

    @classmethod
    def of(cls, signature: Signature, probabilities: np.ndarray) -> Self:
        predicted = decide(probabilities, signature.threshold)
        return cls(
            predicted=signature.classes[int(predicted)],
            unknown=not answered(probabilities, predicted, signature.unknown_below),
            probabilities=dict(zip(signature.classes, probabilities.tolist(), strict=True)),
        )


class ListedCase(BaseModel):
    id: str
    label: str
    thumbnail: Png
    prediction: Prediction


class Cases(BaseModel):
    total: int
    cases: list[ListedCase]


class Opened(BaseModel):
    id: str
    label: str | None = Field(description="The true class; null for an upload.")
    split: str | None
    picture: Png
    outline: list[list[tuple[float, float]]] | None = Field(description="The lesion: rings of (x, y), 0 to 1.")
    prediction: Prediction


class Hidden(BaseModel):
    share: float = Field(description="Of the image's pixels.")
    picture: Png
    prediction: Prediction


class CounterExemplar(BaseModel):
    picture: Png
    predicted: str


class Synthetic(BaseModel):
    exemplars: list[Png] = Field(description="The nearest four.")
    counter_exemplars: list[CounterExemplar] = Field(description="Best first; empty if none was found.")
    reconstruction: Png
    reconstruction_class: str

    @classmethod
    def of(cls, found: AbeleExplanation) -> Self:
        return cls(
            exemplars=[as_png(exemplar) for exemplar in found.exemplars[:EXEMPLARS]],
            counter_exemplars=[
                CounterExemplar(picture=as_png(picture), predicted=found.classes[label])
                for picture, label in zip(found.counter_exemplars, found.counter_classes, strict=True)
            ],
            reconstruction=as_png(found.reconstruction),
            reconstruction_class=found.classes[found.reconstruction_class],
        )


class Rules(BaseModel):
    rule: str
    counter_rules: list[str]
    neighbourhood: dict[str, int] = Field(description="Neighbours by the model's class.")


class Explained(BaseModel):
    explainer: str
    target: str
    overlay: Png
    legend: tuple[str, str] = Field(description="What blue and what orange mean.")
    strongest: float = Field(description="The largest attribution, of either sign. Colours are scaled to each map.")
    fidelity: float | None = Field(description="A surrogate's R², or a tree's accuracy, on its own samples.")
    fidelity_heldout: float | None
    notes: list[str]
    rules: Rules | None = Field(description="From ABELE and LORE.")
    synthetic: Synthetic | None = Field(description="From ABELE.")

    @classmethod
    def of(cls, found: Explanation, explainer: str, classes: tuple[str, ...], swing: float | None) -> Self:
        target, ruled = classes[found.target], isinstance(found, RuleExplanation)
        summary = found.summary() if isinstance(found, RuleExplanation) else {"notes": []}
        notes = list(summary["notes"])
        if swing is not None and swing < LEAST_SWING:
            notes.append(
                f"Whatever was hidden, the probability of {target} moved by less than {100 * LEAST_SWING:g} points. "
                "The colours magnify differences that hardly matter to the model."
            )
        if found.organ_fault:
            notes.append(f"The map is left unrefined: the computed organ mask is {found.organ_fault}.")
        if found.removed_weight:
            notes.append(f"{found.removed_weight:.0%} of the weight lay outside the organ and is not shown.")
        synthetic = Synthetic.of(found) if isinstance(found, AbeleExplanation) else None
        return cls(
            explainer=explainer,
            target=target,
            overlay=as_png(overlay(found.image, found.attribution)),
            legend=ABELE_LEGEND if synthetic else (f"Against {target}", f"For {target}"),
            strongest=np.abs(found.attribution).max(),
            fidelity=found.fidelity,
            fidelity_heldout=found.fidelity_heldout,
            notes=notes,
            rules=Rules(**summary) if ruled else None,
            synthetic=synthetic,
        )


class Progress(BaseModel):
    id: str
    state: State
    ahead: int = Field(description="Jobs that come before this one.")
    calls: int = Field(description="Images that the model has scored so far.")
    expected_calls: int = Field(description="About how many it will score; 0 for a method that counts none.")
    fault: str | None
    result: Explained | None


class LatentPoint(BaseModel):
    id: str | None = Field(description="The case to open; null if the viewer does not have it.")
    label: str
    split: str
    flat: tuple[float, float]
    solid: tuple[float, float, float]


class Pair(BaseModel):
    first: str
    second: str
    balanced_accuracy: float | None = Field(description="Of a forest on the 2-D map, on held-out cases; chance is 0.5.")
    low: float | None
    high: float | None
    n: int


class Latent(BaseModel):
    points: list[LatentPoint]
    stress: tuple[float, float] = Field(description="Kruskal's, in 2-D and in 3-D; 0 keeps every distance.")
    pairs: list[Pair]
