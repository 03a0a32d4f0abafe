# Pairs of operations learned on imagenet, cifar10 or svhn.
method: xaigate.augment.autoaugment.AutoAugment
policy: imagenet
