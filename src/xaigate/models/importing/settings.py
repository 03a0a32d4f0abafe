"""What a user says about a model from elsewhere. Whatever is left as None is inferred, or asked for by name."""

from dataclasses import dataclass
from typing import Literal, get_args

from xaigate.data.settings import Aspect, Preprocessing, Window
from xaigate.errors import BadInput, require, unknown
from xaigate.models.graph import Activation
from xaigate.models.settings import IMAGENET_MEAN, IMAGENET_STD, Colour, Library

Levels = tuple[float, ...]
Layout = Literal["nchw", "nhwc"]
Output = Literal["logits", "probabilities"]
NORMALISATIONS: dict[str, tuple[Levels, Levels]] = {
    "imagenet": (IMAGENET_MEAN, IMAGENET_STD),
    "unit": ((0.0,), (1.0,)),
    "symmetric": ((0.5,), (0.5,)),
    "none": ((0.0,), (1 / 255,)),
}
HOW_TO_NORMALISE = (
    "Give normalise=imagenet, unit (0 to 1), symmetric (-1 to 1) or none (0 to 255); or mean= and std= on a 0-1 scale."
)
ASSUMED_IMAGENET = f"ImageNet normalisation, which the file cannot confirm. {HOW_TO_NORMALISE}"
GRAPH_ONLY, WEIGHTS_ONLY = ("layout", "batch", "output", "output_name"), ("model", "library", "key", "transform_input")


@dataclass(frozen=True)
class ImportSettings:
    """docs/importing.md describes every field."""

    classes: tuple[str, ...] | None = None
    size: int | None = None
    aspect: Aspect = "stretch"
    window: Window | None = None
    resize: int | None = None
    normalise: str | None = None
    mean: Levels | float | None = None
    std: Levels | float | None = None
    colour: Colour | None = None
    activation: Activation | None = None
    threshold: float | None = None

    layout: Layout | None = None
    batch: int | None = None
    output: Output | None = None
    output_name: str | None = None

    model: str | None = None
    library: Library | None = None
    key: str | None = None
    transform_input: bool | None = None

    def __post_init__(self) -> None:
        kinds = {"colour": Colour, "activation": Activation, "layout": Layout, "output": Output, "library": Library}
        for name, choices in (
            {name: get_args(kind) for name, kind in kinds.items()} | {"normalise": NORMALISATIONS}
        ).items():
            if getattr(self, name) not in (None, *choices):
                raise unknown(name, getattr(self, name), choices)
        require((self.mean is None) == (self.std is None), "Give mean= and std= together.")
        require(self.mean is None or self.normalise is None, "Give normalise=, or mean= and std=, but not both.")
        require(self.batch is None or self.batch > 0, f"batch must be positive, not {self.batch}.")
        if self.threshold is not None:
            require(0 < self.threshold < 1, f"threshold must lie between 0 and 1, not {self.threshold}.")
            require(len(self.named_classes) == 2, "threshold is for a model of two classes.")

    @property
    def named_classes(self) -> tuple[str, ...]:
        if not self.classes:
            raise BadInput("The file does not name its classes. Give classes=[a,b], in the order of its outputs.")
        return self.classes

    def preprocessing(self, size: int | None) -> Preprocessing:
        if size is None:
            raise BadInput("The file does not fix the image's size. Give the one it was trained at, such as size=224.")
        return Preprocessing(size, self.aspect, self.window, self.resize)

    def colour_for(self, channels: int | None) -> Colour:
        if channels is None:
            require(self.colour, "The model does not fix its number of channels. Give colour=rgb, bgr or grey.")
        else:
            require(channels in (1, 3), f"The model takes {channels} channels; xaigate feeds one or three.")
        colour = self.colour or ("grey" if channels == 1 else "rgb")
        require(
            channels in (None, 1 if colour == "grey" else 3),
            f"colour={colour} does not fit a {channels}-channel model.",
        )
        return colour

    def normalisation(self, colour: Colour) -> tuple[Levels, Levels] | None:
        """The mean and standard deviation of each of the model's channels on a 0–1 scale, if they were given."""
        if self.normalise:
            given = NORMALISATIONS[self.normalise]
        elif self.mean is None or self.std is None:
            return None
        else:
            given = _levels(self.mean), _levels(self.std)
        channels = 1 if colour == "grey" else 3
        require(
            all(len(levels) in (1, channels) for levels in given),
            f"The model has {channels} channel(s), so mean and std take one value, or one for each channel."
            + (" normalise=imagenet has three." if self.normalise else ""),
        )
        mean, std = (levels * (channels // len(levels)) for levels in given)
        require(
            all(0 <= level <= 1 for level in mean) and all(0 < level <= 1 for level in std),
            f"mean must lie in [0, 1] and std in (0, 1], not {mean} and {std}. Divide 0-255 values by 255.",
        )
        return (mean[::-1], std[::-1]) if self.normalise and colour == "bgr" else (mean, std)

    def refuse(self, names: tuple[str, ...], kind: str) -> None:
        """A setting that would be ignored is a misunderstanding."""
        given = [name for name in names if getattr(self, name) != getattr(ImportSettings, name)]
        require(not given, f"Not for {kind}: {', '.join(given)}.")


def check_outputs(outputs: int, classes: tuple[str, ...]) -> None:
    require(
        len(classes) == max(outputs, 2),
        f"The model has {outputs} output(s), but {len(classes)} classes were named."
        + (" For a single output give classes=[negative,positive]." if outputs == 1 else ""),
    )


def _levels(given: Levels | float) -> Levels:
    return (given,) if isinstance(given, float | int) else tuple(given)
