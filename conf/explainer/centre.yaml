# A control: a bell over the middle of the image.
method: xaigate.explainers.controls.Centre
spread: 0.25  # its standard deviation, as a share of the image's side
