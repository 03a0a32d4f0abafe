# LORE over segments: a genetic neighbourhood and a decision tree. Segments and fills are as in lime.yaml.
method: xaigate.explainers.lore.Lore
samples: 1000  # neighbours
segmenter: quickshift
segments: 49
kernel_size: 4.0
scale_kernel: true
fill: mean
fill_value: 0
fill_blur: 0.25
