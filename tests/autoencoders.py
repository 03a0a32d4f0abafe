"""Autoencoders that need no training."""

import torch

from xaigate.data.settings import Preprocessing
from xaigate.models.autoencoder import Autoencoder
from xaigate.models.autoencoder_network import AdversarialAutoencoder

CELLS, CELL_STEP, POLICED = 49, 0.2, 3


@torch.no_grad()
def untrained(folder, size, stages, latent=256, contrast=0.3, colours=3):
    """It paints noise, and rejects a fifth of the prior. It costs what a trained one of its shape does."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = AdversarialAutoencoder(colours, latent, stages)
        for layer in network.decoder.paint:
            torch.nn.init.orthogonal_(layer.weight)
        draws = torch.randn(200, latent)
    network.colour.copy_(torch.diag(8 / torch.arange(1, latent + 1)))
    network.influence.copy_(0.1 / torch.arange(1, latent + 1))
    scale = contrast / network.decoder(network.codes(draws[:8]), stages).std()
    for layer in network.decoder.paint:
        layer.weight *= scale
    critic = network.discriminator
    critic.crowding.weight.zero_()
    critic.head.weight[0] /= critic.alone(draws, stages)[0].std()
    critic.head.bias[0] -= critic.alone(draws, stages)[0].quantile(0.2)
    Autoencoder(network, Preprocessing(size=size), "none").save(folder)
    return str(folder)


@torch.no_grad()
def cell_by_cell(folder, size):
    """Feature i is the grey level of cell i in a 7×7 grid. A point is valid when feature POLICED is under 1."""
    network = AdversarialAutoencoder(1, CELLS, 1)
    for weight in network.parameters():
        weight.zero_()
    encoder, decoder, critic, cells = network.encoder, network.decoder, network.discriminator, torch.arange(CELLS)
    # The offsets of 10 keep each ReLU in its linear part.
    encoder.read[0].weight[0, 0, 1, 1], encoder.read[0].bias[0] = 1 / CELL_STEP, 10
    encoder.dense.weight[cells, cells], encoder.dense.bias[:] = 1, -10
    decoder.dense.weight[cells * decoder.paint[0].in_channels, cells], decoder.dense.bias[:] = 1, 10
    decoder.paint[0].weight[0, 0, 1, 1], decoder.paint[0].bias[0] = CELL_STEP, -10 * CELL_STEP
    critic.first.weight[0, POLICED], critic.first.bias[0], critic.second.weight[0, 0] = 1, 10, 1
    critic.head.weight[0, 0], critic.head.bias[0] = -1, 11
    network.influence.fill_(CELL_STEP / 2 / 7)
    Autoencoder(network, Preprocessing(size=size), "none").save(folder)
    return str(folder)
