"""Stratified splits and folds that never cut a group."""

from collections.abc import Sequence

import numpy as np

from xaigate.errors import require


def deal(labels: np.ndarray, groups: np.ndarray, shares: Sequence[float], seed: int) -> np.ndarray:
    """The part that each row goes to, so that every class is divided as nearly as possible by `shares`.

    Groups are dealt largest first, each to the part that is least full of its classes (Sainte-Laguë's rule).
    scikit-learn's StratifiedGroupKFold is alike, but makes equal parts only.
    """
    _, label = np.unique(labels, return_inverse=True)
    _, group = np.unique(groups, return_inverse=True)
    counts = np.zeros((group.max() + 1, label.max() + 1), np.float32)
    np.add.at(counts, (group, label), 1)
    room = 1 / np.outer(shares, counts.sum(axis=0))
    filled = np.zeros_like(room)
    part_of = np.empty(len(counts), int)
    order = np.random.default_rng(seed).permutation(len(counts))
    for index in order[np.argsort(-counts.sum(axis=1)[order], kind="stable")]:
        members = counts[index]
        part_of[index] = part = (((filled + members / 2) * room) @ members).argmin()
        filled[part] += members
    _give_each_part_each_class(counts, part_of, len(shares))
    return part_of[group]


def _give_each_part_each_class(counts: np.ndarray, part_of: np.ndarray, parts: int) -> None:
    """A part that lacks a rare class takes the smallest group that another part can spare."""
    holds = counts > 0
    for label in range(counts.shape[1]):
        for part in np.setdiff1d(np.arange(parts), part_of[holds[:, label]]):
            holders = np.stack([holds[part_of == other].sum(axis=0) for other in range(parts)])
            spare = np.flatnonzero(holds[:, label] & ~(holds & (holders[part_of] == 1)).any(axis=1))
            if len(spare):
                part_of[spare[counts[spare].sum(axis=1).argmin()]] = part


def complete_split(
    split: np.ndarray, labels: np.ndarray, groups: np.ndarray, test_share: float, val_share: float, seed: int
) -> np.ndarray:
    """Carve whichever of test and val `split` lacks out of its train rows; `val_share` is of what test leaves."""
    test = 0 if (split == "test").any() else test_share
    val = 0 if (split == "val").any() else (1 - test) * val_share
    shares = {name: share for name, share in {"train": 1 - test - val, "val": val, "test": test}.items() if share}
    split, train = split.astype(object), split == "train"
    if len(shares) > 1 and train.any():
        split[train] = np.array(list(shares), object)[deal(labels[train], groups[train], list(shares.values()), seed)]
    return split


def fold_split(
    labels: np.ndarray, groups: np.ndarray, fold: int, folds: int, val_share: float, seed: int
) -> np.ndarray:
    """The split in which fold number `fold`, counted from 0, is the test set."""
    require(folds >= 2 and 0 <= fold < folds, f"There is no fold {fold} of {folds}: they are counted from 0.")
    fewest = min(len(np.unique(groups[labels == label])) for label in np.unique(labels))
    require(
        fewest >= max(folds, 3),
        f"{folds} folds need {max(folds, 3)} independent groups in every class, and one class has {fewest}.",
    )
    held_out = deal(labels, groups, [1 / folds] * folds, seed) == fold
    return complete_split(np.where(held_out, "test", "train"), labels, groups, 0, val_share, seed)
