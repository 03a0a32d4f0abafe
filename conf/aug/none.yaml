# The baseline: images as they are.
method: xaigate.augment.none.NoAugmentation
