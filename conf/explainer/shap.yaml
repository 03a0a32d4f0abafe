# Partition SHAP, hiding regions by a box blur.
method: xaigate.explainers.shap.Shap
max_evals: 1000
width: 50     # shap's batch_size, which changes the answer
blur: 128
engine: fast  # or reference: the stock shap package
