# Grad-CAM. Needs torch weights.
method: xaigate.explainers.grad_cam.GradCam
layer: null       # a module's name; null takes the last feature map
output: log_odds  # or logit
