# Gradient SHAP against flat images from black to white. Needs torch weights.
method: xaigate.explainers.gradient_shap.GradientShap
samples: 64
output: log_odds  # or logit
