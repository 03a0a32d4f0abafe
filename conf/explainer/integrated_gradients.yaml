# Integrated Gradients. Needs torch weights.
method: xaigate.explainers.integrated_gradients.IntegratedGradients
steps: 32
baseline: mean    # the colour that the network sees as zero; or black, blur
output: log_odds  # or logit
