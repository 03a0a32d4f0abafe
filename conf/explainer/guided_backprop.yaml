# Guided backpropagation. Needs torch weights and ReLU layers.
method: xaigate.explainers.guided_backprop.GuidedBackprop
output: log_odds  # or logit
