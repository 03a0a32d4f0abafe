"""The genetic neighbourhood of LORE (Guidotti et al. 2018), in any space of vectors, a whole generation at a time."""

from typing import Protocol

import numpy as np
from scipy.special import expit

from xaigate.errors import require

GENERATIONS, TOURNAMENT, CROSSOVER, MUTATION = 10, 3, 0.5, 0.2
CHANGED = 1 - (1 - CROSSOVER) * (1 - MUTATION)  # the share of a generation that is new
TOP_UPS = 3


class Space(Protocol):
    """Points are rows of N×D arrays."""

    @property
    def origin(self) -> np.ndarray:
        """The explained image's own point."""

    def prior(self, count: int) -> np.ndarray: ...

    def settle(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points, moved to valid ones nearby where they are not, and which are valid now."""

    def distance(self, points: np.ndarray) -> np.ndarray:
        """From the origin, in 0..1."""

    def probabilities(self, points: np.ndarray) -> np.ndarray: ...


class Neighbourhood:
    """Up to `size` distinct points, the origin first, each scored once.

    Two populations start from the origin: one is bred to get probabilities like `wanted`, the other unlike. Every
    valid offspring joins, which fills about half; draws of the prior fill the rest.
    """

    def __init__(self, space: Space, own: np.ndarray, wanted: np.ndarray, size: int, rng: np.random.Generator) -> None:
        """`own` are the origin's probabilities."""
        self._space, self._size, self._rng = space, size, rng
        self._scored = {space.origin.tobytes(): (space.origin, own)}
        self._breed(wanted)
        for _ in range(TOP_UPS):
            points, valid = space.settle(space.prior(size - len(self._scored)))
            self._score(points[valid])
        self.points, self.probabilities = map(np.array, zip(*self._scored.values(), strict=True))

    def _score(self, points: np.ndarray) -> None:
        new = {key: point for point in points if (key := point.tobytes()) not in self._scored}
        if new:
            outputs = self._space.probabilities(np.array(list(new.values())))
            require(np.isfinite(outputs).all(), "The model gives NaN for some neighbours of this image.")
            self._scored.update(zip(new, zip(new.values(), outputs, strict=True), strict=True))

    def _breed(self, wanted: np.ndarray) -> None:
        space, rng = self._space, self._rng
        each = 2 * max(1, round(self._size / (8 * GENERATIONS * CHANGED)))
        alike = np.arange(2 * each) < each
        population, fitnesses = np.tile(space.origin, (2 * each, 1)), np.zeros(2 * each)
        for generation in range(GENERATIONS):
            if len(self._scored) + len(population) > self._size:
                break
            parents = np.concatenate([population[side][winners(fitnesses[side], rng)] for side in (alike, ~alike)])
            # Copies of one point have nothing to exchange, so the first generation is all mutants.
            rate = MUTATION if generation else 1.0
            population = mutated(crossed(parents, rng), space.prior(len(parents)), rate, rng)
            valid = np.ones(len(population), dtype=bool)
            new = np.array([point.tobytes() not in self._scored for point in population])
            population[new], valid[new] = space.settle(population[new])
            population[~valid] = parents[~valid]
            self._score(population)
            outputs = np.array([self._scored[point.tobytes()][1] for point in population])
            fitnesses = fitness(space.distance(population), outputs, wanted, alike)


def fitness(distances: np.ndarray, outputs: np.ndarray, wanted: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """Half for being near the origin but no copy of it; half for probabilities like `wanted`, or unlike."""
    lengths = np.linalg.norm(outputs, axis=1) * np.linalg.norm(wanted)
    agreement = expit(10 * (outputs @ wanted / np.maximum(lengths, 1e-300) - 0.5))
    nearness = np.where(distances > 0, expit(10 * (0.5 - distances)), 0)
    return (nearness + np.where(alike, agreement, 1 - agreement)) / 2


def winners(fitnesses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of as many tournaments as there are individuals."""
    entrants = rng.integers(len(fitnesses), size=(len(fitnesses), TOURNAMENT))
    return entrants[np.arange(len(entrants)), fitnesses[entrants].argmax(axis=1)]


def crossed(parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows 2i and 2i+1 may exchange the genes between two cuts."""
    pairs = parents.reshape(-1, 2, parents.shape[1])
    start, stop = np.sort(rng.integers(parents.shape[1] + 1, size=(2, len(pairs), 1, 1)), axis=0)
    genes = np.arange(parents.shape[1])
    exchanged = (start <= genes) & (genes < stop) & (rng.random((len(pairs), 1, 1)) < CROSSOVER)
    return np.where(exchanged, pairs[:, ::-1], pairs).reshape(parents.shape)


def mutated(points: np.ndarray, prior: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """A share `rate` of the rows take some of their genes from `prior`."""
    redrawn = (rng.random((len(points), 1)) < rate) & (rng.random(points.shape) < MUTATION)
    return np.where(redrawn, prior, points)
