"""The progressively growing adversarial autoencoder (Metta et al. 2024). Pixels are N×C×H×W in -1..1.

Each stage reads and paints only the detail that the stage below cannot hold, and joins with zero weights, so growing
leaves what was learnt intact.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from xaigate.models.autoencoder_settings import SIDES

CHANNELS = (48, 48, 32, 16, 16, 8)  # at each of SIDES
WIDTHS = (500, 1000, 1500, 2000, 2500, 3000)  # of the discriminator's two dense layers
KERNELS, KERNEL_SIZE = 16, 5  # B and C of minibatch discrimination (Salimans et al. 2016)
DETAIL = 4.0  # detail is this much fainter than the picture
SLOPE = 0.2


def resized(pixels: Tensor, side: int) -> Tensor:
    if pixels.shape[-2:] == (side, side):
        return pixels
    if pixels.shape[-1] == pixels.shape[-2] and pixels.shape[-1] % side == 0:
        return functional.avg_pool2d(pixels, pixels.shape[-1] // side)
    return functional.interpolate(pixels, (side, side), mode="bicubic", antialias=pixels.shape[-1] > side)


def _doubled(pixels: Tensor) -> Tensor:
    return functional.interpolate(pixels, scale_factor=2, mode="bilinear")


def _convolution(inputs: int, outputs: int, *, silent: bool = False) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1)
    nn.init.orthogonal_(layer.weight, gain=0 if silent else 1)
    nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
    return layer


class Encoder(nn.Module):
    def __init__(self, colours: int, latent: int, stages: int) -> None:
        super().__init__()
        channels = CHANNELS[:stages]
        self.read = nn.ModuleList(_convolution(colours, count) for count in channels)
        self.join = nn.ModuleList(_convolution(fine, coarse, silent=True) for coarse, fine in pairwise(channels))
        self.dense = nn.Linear(channels[0] * SIDES[0] ** 2, latent)

    def forward(self, pixels: Tensor) -> Tensor:
        finer: Tensor | float = 0.0
        for stage in range(SIDES.index(pixels.shape[-1]), 0, -1):
            coarse = functional.avg_pool2d(pixels, 2)
            features = functional.leaky_relu(self.read[stage]((pixels - _doubled(coarse)) * DETAIL) + finer, SLOPE)
            pixels, finer = coarse, self.join[stage - 1](functional.avg_pool2d(features, 2))
        return self.dense(functional.leaky_relu(self.read[0](pixels) + finer, SLOPE).flatten(1)).float()


class Decoder(nn.Module):
    def __init__(self, colours: int, latent: int, stages: int) -> None:
        super().__init__()
        channels = CHANNELS[:stages]
        self.dense = nn.Linear(latent, channels[0] * SIDES[0] ** 2)
        self.grow = nn.ModuleList(_convolution(coarse, fine) for coarse, fine in pairwise(channels))
        self.paint = nn.ModuleList(_convolution(count, colours, silent=True) for count in channels)

    def forward(self, codes: Tensor, stages: int) -> Tensor:
        features = self.dense(codes).view(len(codes), SIDES[0], SIDES[0], -1).permute(0, 3, 1, 2)
        features = functional.leaky_relu(features, SLOPE)
        pixels = self.paint[0](features).float()
        for stage in range(1, stages):
            features = self.grow[stage - 1](functional.interpolate(features, scale_factor=2))
            features = functional.leaky_relu(features, SLOPE)
            pixels = _doubled(pixels) + self.paint[stage](features).float() / DETAIL
        return pixels


class Discriminator(nn.Module):
    """The logit that a latent point is a draw of the prior. Earlier stages use only the first units of each layer."""

    def __init__(self, latent: int, stages: int) -> None:
        super().__init__()
        width = WIDTHS[stages - 1]
        self.first, self.second = nn.Linear(latent, width), nn.Linear(width, width)
        self.head = nn.Linear(width, 1 + KERNELS * KERNEL_SIZE)
        self.crowding = nn.Linear(KERNELS, 1, bias=False)

    def alone(self, points: Tensor, stages: int) -> tuple[Tensor, Tensor]:
        """Each point's own logit, N, and its place in the kernels' spaces, B×N×C."""
        width = WIDTHS[stages - 1]
        for layer in (self.first, self.second):
            points = functional.linear(points, layer.weight[:width, : points.shape[1]], layer.bias[:width])
            points = functional.leaky_relu(points, SLOPE)
        outputs = functional.linear(points, self.head.weight[:, :width], self.head.bias).float()
        return outputs[:, 0], outputs[:, 1:].view(-1, KERNELS, KERNEL_SIZE).transpose(0, 1)

    def among(self, logits: Tensor, places: Tensor, company: Tensor | None = None) -> Tensor:
        """The logits, given how closely `company` crowds each point; by default the rest of its batch."""
        closeness = torch.cdist(places, places if company is None else company, p=1).neg().exp()
        crowding = (closeness.sum(2) - 1) / (len(logits) - 1) if company is None else closeness.mean(2)
        return logits + (crowding.T * self.crowding.weight).sum(1)


class AdversarialAutoencoder(nn.Module):
    """The encoder's codes become latent points by a whitening, which the decoder undoes.

    So the points have the prior's mean and covariance by construction, and the adversary only has to shape the rest.
    """

    centre: Tensor
    whiten: Tensor
    colour: Tensor
    influence: Tensor  # the RMSE, on pixels in 0..1, that a unit step in each latent feature causes
    reference: Tensor  # a fixed batch of the prior, so that a point's validity does not depend on its batch

    def __init__(self, colours: int, latent: int, stages: int) -> None:
        super().__init__()
        self.colours, self.latent, self.stages = colours, latent, stages
        self.encoder, self.decoder = Encoder(colours, latent, stages), Decoder(colours, latent, stages)
        self.discriminator = Discriminator(latent, stages)
        self.register_buffer("centre", torch.zeros(latent))
        self.register_buffer("whiten", torch.eye(latent))
        self.register_buffer("colour", torch.eye(latent))
        self.register_buffer("influence", torch.ones(latent))
        self.register_buffer("reference", torch.randn(32, latent))

    def points(self, codes: Tensor) -> Tensor:
        return (codes - self.centre) @ self.whiten

    def codes(self, points: Tensor) -> Tensor:
        return points @ self.colour + self.centre

    @torch.no_grad()
    def standardise(self, codes: Tensor) -> None:
        """Whiten without rotating, so that the discriminator finds each feature where it was."""
        variances, axes = torch.linalg.eigh(codes.double().T.cov())
        spreads = variances.clamp(min=1e-6 * variances.max().item() + 1e-12).sqrt()
        self.centre.copy_(codes.mean(0))
        self.whiten.copy_(axes / spreads @ axes.T)
        self.colour.copy_(axes * spreads @ axes.T)

    @torch.no_grad()
    def rotate(self, axes: Tensor) -> None:
        """Make the orthonormal columns of `axes` the latent features. No picture and no validity changes."""
        self.colour.copy_(axes.T @ self.colour)
        for matrix in (self.whiten, self.reference, self.discriminator.first.weight):
            matrix.copy_(matrix @ axes)
