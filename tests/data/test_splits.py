import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xaigate.data.splits import complete_split, fold_split
from xaigate.errors import BadInput


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 5), st.integers(1, 6))
def test_splits_are_stratified_and_keep_groups_whole(seed, classes, largest):
    generator = np.random.default_rng(seed)
    groups = np.repeat(np.arange(600), generator.integers(1, largest + 1, 600))
    labels = generator.integers(0, classes, 600)[groups]
    labels[::10] = 0  # Some patients have several labels.
    split = complete_split(np.full(len(groups), "train"), labels, groups, 0.15, 0.2, seed)
    assert len(set(zip(groups, split, strict=True))) == 600
    for label in range(classes):
        for name, share in (("test", 0.15), ("val", 0.85 * 0.2)):
            assert (split[labels == label] == name).mean() == pytest.approx(share, abs=0.025)


def test_a_class_of_three_groups_reaches_every_split():
    groups = np.repeat(np.arange(43), 5)
    split = complete_split(np.full(215, "train"), groups < 3, groups, 0.15, 0.15, 0)
    assert set(split[:15]) == {"train", "val", "test"}


def test_a_given_test_split_is_kept():
    given_split = np.array(["test"] * 20 + ["train"] * 80)
    split = complete_split(given_split, np.arange(100) % 2, np.arange(100), 0.5, 0.25, 0)
    assert np.array_equal(split == "test", given_split == "test") and (split == "val").sum() == 20


def test_folds_test_each_group_once():
    groups = np.arange(120) // 3
    splits = np.stack([fold_split(groups % 2, groups, fold, 5, 0.15, 0) for fold in range(5)])
    assert ((splits == "test").sum(axis=0) == 1).all() and ((splits == "test").sum(axis=1) == 24).all()
    assert (splits[:, ::3].repeat(3, axis=1) == splits).all()
    with pytest.raises(BadInput, match="one class has 20"):
        fold_split(groups % 2, groups, 0, 21, 0.15, 0)
