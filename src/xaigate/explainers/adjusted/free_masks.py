"""Masks that cost no model call: all the words of a linear code, on which a polynomial is one Walsh transform.

Word x shows a segment when x shares an even number of bits with the segment's key. A product of segments' signs is
then the Walsh function of their keys' XOR, so the cost does not grow with the number of terms.
"""

import numpy as np
from scipy.linalg import hadamard

BITS_AT_ONCE = 5


class FreeMasks:
    def __init__(self, segments: int, bits: int, rng: np.random.Generator) -> None:
        """2**bits masks, or every mask there is if that is fewer."""
        self._bits = min(bits, segments)
        self._keys = rng.permutation(_keys(segments, self._bits, rng))
        everything = self.evaluate(np.arange(segments)[:, None], np.ones((segments, 1)))[:, 0]
        self.shown = ((segments + everything) / 2).astype(int)  # how many segments each mask shows

    def evaluate(self, members: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Masks×outputs, of a polynomial whose terms are as in Terms."""
        spectrum = np.zeros((coefficients.shape[1], 2**self._bits))
        np.add.at(spectrum.T, np.bitwise_xor.reduce(np.append(self._keys, 0)[members], axis=1), coefficients)
        return _walsh(spectrum).T

    def means(self, values: np.ndarray) -> np.ndarray:
        """The mean of `values`, and then its mean when multiplied by each segment's sign."""
        return _walsh(values[None])[0, np.append(0, self._keys)] / len(values)


def _keys(count: int, bits: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct, and of odd weight so that each mask has its complement. While there is room, none is the XOR of
    three others, which would mistake their joint effect for its own."""
    keys, of_two = np.zeros(0, int), np.zeros(1, int)
    words = rng.permutation(2**bits)
    words = np.append(1 << np.arange(bits), words[(np.bitwise_count(words) % 2 == 1) & (np.bitwise_count(words) > 1)])
    clear, candidates = np.ones(2**bits, bool), words
    while len(keys) < count and len(candidates):
        key = candidates[0]
        clear[key ^ of_two] = False
        keys, of_two = np.append(keys, key), np.append(of_two, key ^ keys)
        candidates = candidates[clear[candidates]]
    return np.append(keys, words[~np.isin(words, keys)][: count - len(keys)])


def _walsh(rows: np.ndarray) -> np.ndarray:
    """Each pass transforms a few of the index's leading bits and moves them to the end."""
    count, length = rows.shape
    left = length
    while left > 1:
        side = min(left, 2**BITS_AT_ONCE)
        rows = rows.reshape(count, side, -1).transpose(0, 2, 1) @ hadamard(side, dtype=float)
        left //= side
    return rows.reshape(count, length)
