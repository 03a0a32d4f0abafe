# Gradient × Input. Needs torch weights.
method: xaigate.explainers.gradient_x_input.GradientXInput
output: log_odds  # or logit
