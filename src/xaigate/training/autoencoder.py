"""The autoencoder's training loop: stage by stage, in rounds after which a killed run can go on."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import softplus

from xaigate.augment.warp import warp
from xaigate.data.store import PreparedSet
from xaigate.errors import Refused, require
from xaigate.models.autoencoder import Autoencoder, to_images, to_pixels
from xaigate.models.autoencoder_network import AdversarialAutoencoder, resized
from xaigate.models.autoencoder_settings import SIDES, AutoencoderSettings
from xaigate.progress import say, track
from xaigate.scoring.device import Device, torch_device, torch_has_bfloat16
from xaigate.training.autoencoder_optimiser import MuonWithAdam
from xaigate.training.autoencoder_scores import COLLAPSED, batches, diversity, held_out_scores, rmse, some_rows
from xaigate.training.checkpoint import Checkpoint

MODEL, METRICS, CURVES, FIGURES = "autoencoder", "metrics.json", "curves.csv", "figures"
ROUND = 250  # steps between checkpoints
WHITEN_EVERY, CODES_PER_FEATURE = 16, 8
WATCHED, SHOWN = 128, 8  # validation images


def train_autoencoder(
    data: PreparedSet,
    settings: AutoencoderSettings,
    folder: Path,
    *,
    seed: int = 0,
    device: Device = "auto",
    checkpoint: Path | None = None,
) -> None:
    """Train on the train split, watch the validation split and report on the test split. Labels are not used."""
    for split in ("train", "val"):
        require(len(data.rows(split)), f"The autoencoder needs images in the {split} split, and the set has none.")
    torch.manual_seed(seed)
    loop = _Loop(data, settings, torch_device(device))
    network = loop.network
    state = Checkpoint.resume(checkpoint, network, loop.optimiser)
    rounds = [(stage, start) for stage in range(1, network.stages + 1) for start in range(0, loop.steps(stage), ROUND)]
    if state.curves:
        say(f"Resuming after round {len(state.curves)} of {len(rounds)}.")
    for number, (stage, start) in list(enumerate(rounds, 1))[len(state.curves) :]:
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            losses = loop.train_round(stage, start, np.random.default_rng([seed, number]))
            scores, state.kept_weights[str(SIDES[stage - 1])] = loop.watch(stage)
        state.curves.append({"round": number, "side": SIDES[stage - 1], **losses, **scores})
        if checkpoint:
            state.save(checkpoint, network, loop.optimiser)
        say(
            f"Round {number}/{len(rounds)}, {SIDES[stage - 1]} px: validation RMSE {scores['val_rmse']:.4f}, "
            f"diversity {scores['diversity']:.2f}"
        )
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        loop.finish(np.random.default_rng([seed, 0]))
    autoencoder = Autoencoder(network, data.preprocessing, data.digest)
    metrics = held_out_scores(autoencoder, data, seed)
    if metrics["collapsed"]:
        say(f"The autoencoder's samples have collapsed: diversity is {metrics['diversity']:.2f}, under {COLLAPSED}.")
    if metrics["rmse"] >= metrics["rmse_thumbnail"]:
        say("The autoencoder reconstructs no better than an enlarged 7×7 thumbnail. Raise autoencoder.steps.")
    autoencoder.save(folder / MODEL)
    (folder / METRICS).write_text(json.dumps(metrics, indent=2), encoding="utf-8")
    pd.DataFrame(state.curves).to_csv(folder / CURVES, index=False)
    _draw(state.kept_weights, folder / FIGURES)


def _draw(sheets: dict[str, Tensor], folder: Path) -> None:
    from xaigate.plots.autoencoder import picture_rows

    folder.mkdir()
    for side, sheet in sheets.items():
        images, rebuilt, samples = ([(picture, "") for picture in row] for row in sheet.numpy())
        picture_rows({"Images": images, "Reconstructions": rebuilt}).savefig(folder / f"reconstructions_{side:0>3}.png")
        picture_rows({"Samples": samples}).savefig(folder / f"samples_{side:0>3}.png")


class _Loop:
    def __init__(self, data: PreparedSet, settings: AutoencoderSettings, device: str) -> None:
        self.data, self.settings, self.device, self.rows = data, settings, device, data.rows("train")
        colours = data.pixels.shape[-1]
        self.network = network = AdversarialAutoencoder(
            colours, settings.latent, settings.stages(data.preprocessing.size)
        )
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.turn = settings.turn == "always" or (settings.turn == "auto" and colours == 3)
        self.mixed = settings.mixed_precision and torch_has_bfloat16(device)
        self.coder = [*network.encoder.parameters(), *network.decoder.parameters()]
        self.critic = list(network.discriminator.parameters())
        self.optimiser = MuonWithAdam(self.coder, self.critic, torch.bfloat16 if self.mixed else torch.float32)
        self.watched = self._pixels(some_rows(data, data.rows("val"), WATCHED, seed=0))
        self.draws = torch.randn(len(self.watched), settings.latent).to(device)

    def steps(self, stage: int) -> int:
        return self.settings.steps if stage == self.network.stages else self.settings.growing_steps

    def train_round(self, stage: int, start: int, rng: np.random.Generator) -> dict[str, float]:
        # Everything random is drawn from (seed, round), so a checkpoint need hold no generator.
        torch.manual_seed(int(rng.integers(2**31)))
        settings, steps = self.settings, range(start, min(start + ROUND, self.steps(stage)))
        recent, total = self._codes(stage, CODES_PER_FEATURE, rng), torch.zeros(3, device=self.device)
        for step in track(steps, f"{SIDES[stage - 1]} px", len(steps)):
            if (step - start) % WHITEN_EVERY == 0:
                self._standardise(recent)
            codes, losses = self._backward(stage, rng)
            cooling = step / settings.steps if stage == self.network.stages else 0
            self.optimiser.advance(settings.learning_rate * (1 - cooling))
            recent[step % len(recent)], total = codes, total + losses
        self._standardise(recent)
        error, fooling, judging = (total / len(steps)).tolist()
        return {"train_rmse": math.sqrt(error) / 2, "encoder_loss": fooling, "discriminator_loss": judging}

    @torch.no_grad()
    def watch(self, stage: int) -> tuple[dict[str, float], Tensor]:
        """Scores at the stage's size, and a sheet: images, their reconstructions, and samples of the prior."""
        network, size = self.network, self.settings.batch
        pixels = resized(self.watched, SIDES[stage - 1])
        rebuilt = torch.cat([network.decoder(network.encoder(batch), stage) for batch in pixels.split(size)])
        samples = torch.cat([network.decoder(network.codes(batch), stage) for batch in self.draws.split(size)])
        rows = [to_images(row) for row in (pixels, rebuilt, samples)]
        scores = {"val_rmse": float(rmse(rows[0], rows[1]).mean()), "diversity": diversity(rows[2], rows[0])}
        return scores, torch.tensor(np.stack([row[:SHOWN] for row in rows]))

    @torch.no_grad()
    def finish(self, rng: np.random.Generator) -> None:
        """Whiten exactly, and turn the latent axes to those that move the picture most, where short rules exist."""
        torch.manual_seed(int(rng.integers(2**31)))
        network, latent = self.network, self.network.latent
        self._standardise(self._codes(network.stages, 4 * CODES_PER_FEATURE, rng))
        places, effects = network.reference[:8], torch.zeros(latent, latent, dtype=torch.float64, device=self.device)
        for place in places:
            stepped = network.codes(place + torch.eye(latent + 1, latent, device=self.device))  # the last stays
            pictures = torch.cat([network.decoder(batch, network.stages).flatten(1) for batch in stepped.split(32)])
            changes = (pictures[:-1] - pictures[-1]) / 2
            effects += changes @ changes.T / changes.shape[1] / len(places)
        squares, axes = torch.linalg.eigh(effects)
        network.rotate(axes.flip(1).float())
        network.influence.copy_(squares.flip(0).clamp(min=0).sqrt())

    def _backward(self, stage: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        network, critic, noise = self.network, self.network.discriminator, self.settings.noise
        with torch.autocast(self.device, torch.bfloat16, enabled=self.mixed):
            clean, codes = self._encoded(stage, rng)
            error = (network.decoder(codes, stage) - resized(clean, SIDES[stage - 1])).square().mean()
        points = network.points(codes)
        both = torch.cat([points, torch.randn_like(points)])
        with torch.autocast(self.device, torch.bfloat16, enabled=self.mixed):
            logits, places = critic.alone(both + noise * torch.randn_like(both), stage)
        encoded, drawn = map(critic.among, logits.chunk(2), places.chunk(2, dim=1))
        fooling, judging = softplus(-encoded).mean(), (softplus(encoded) + softplus(-drawn)).mean() / 2
        judging.backward(inputs=self.critic, retain_graph=True)
        # The logarithm keeps the two aims in proportion, however small the error is on this data.
        ((error + 1e-6).log() + self.settings.adversary * fooling).backward(inputs=self.coder)
        return codes.detach(), torch.stack([error, fooling, judging]).detach()

    def _encoded(self, stage: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """A batch of varied training images, and the codes of noisy copies."""
        count = self.settings.batch
        pixels = self._pixels(rng.choice(self.rows, count))
        angle = rng.uniform(-1, 1, count) * (np.pi if self.turn else 0.1)
        cos, sin = rng.uniform(0.85, 1.05, count) * np.array([np.cos(angle), np.sin(angle)])
        mirror = rng.choice([-1, 1], count) if self.turn else 1
        across, down = rng.uniform(-0.04, 0.04, (2, count)) * pixels.shape[-1]
        matrices = np.array([[cos * mirror, -sin, across], [sin * mirror, cos, down]]).transpose(2, 0, 1)
        clean = (warp(pixels + 1, matrices, outside="reflection") - 1).contiguous(memory_format=torch.channels_last)
        noisy = clean + self.settings.noise * torch.randn(clean.shape, device=self.device)
        return clean, self.network.encoder(resized(noisy, SIDES[stage - 1]))

    @torch.no_grad()
    def _codes(self, stage: int, per_feature: int, rng: np.random.Generator) -> Tensor:
        """Batches×N×latent."""
        count = math.ceil(per_feature * self.settings.latent / self.settings.batch)
        with torch.autocast(self.device, torch.bfloat16, enabled=self.mixed):
            return torch.stack([self._encoded(stage, rng)[1] for _ in range(count)])

    def _standardise(self, codes: Tensor) -> None:
        if not codes.isfinite().all():
            raise Refused("The autoencoder's codes turned NaN or infinite. Lower autoencoder.learning_rate.")
        self.network.standardise(codes.flatten(0, 1))

    def _pixels(self, rows: np.ndarray) -> Tensor:
        """At the last stage's side."""
        colours, side = self.network.colours, SIDES[self.network.stages - 1]
        return torch.cat(
            [resized(to_pixels(images, colours, self.device), side) for images in batches(self.data, rows)]
        )
