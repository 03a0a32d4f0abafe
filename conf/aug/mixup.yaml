# With probability p, every image of a batch is blended with another.
method: xaigate.augment.mixup.Mixup
p: 0.5
share: 0.5
