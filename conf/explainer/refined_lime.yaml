# LIME with no weight outside the organ. It takes every option of lime.yaml too.
extends: lime
method: xaigate.explainers.refined.RefinedLime
detector: auto  # or the paper's canny, laplace, sobel, otsu or li; a mask that comes with the image wins
inside: 0.8     # the share of a segment that must lie in the organ
