# Each image is blended with chains of operations on itself.
method: xaigate.augment.augmix.AugMix
severity: 3
chains: 3
depth: 3
alpha: 1.0
