# Mixup with the share drawn from Beta(alpha, alpha) for each batch.
method: xaigate.augment.beta_mixup.BetaMixup
p: 1.0
alpha: 0.2
