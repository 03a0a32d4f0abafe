# With probability p, every image of a batch gets a box from another.
method: xaigate.augment.cutmix.CutMix
p: 0.5
alpha: 1.0
