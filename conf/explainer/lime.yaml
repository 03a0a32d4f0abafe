# LIME over segments.
method: xaigate.explainers.lime.Lime
samples: 1000
features: null      # segments in the surrogate; null keeps all
selection: auto     # how they are chosen: auto (as lime does) or lasso
estimator: adjusted # or classic: the sampling and fit of the lime package
settle: 0           # stop early once so many top segments are settled; 0 never does
segmenter: quickshift  # or slic, felzenszwalb, grid, or the import path of your own function
segments: 49        # about how many; not for quickshift
kernel_size: 4.0    # of quickshift; larger gives fewer segments
scale_kernel: true  # kernel_size is for 224 px and scales with the image
fill: mean          # of a hidden segment: its mean colour, constant or blur
fill_value: 0       # the constant's grey level
fill_blur: 0.25     # the blur's box, as a share of the image's side
engine: fast        # or reference: the stock lime package
