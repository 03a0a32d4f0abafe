# One of 14 operations at one of 31 magnitudes for each image.
method: xaigate.augment.trivial.TrivialAugment
