# LIME over quickshift segments.
method: xaigate.explainers.lime.Lime
samples: 1000
features: null      # segments in the surrogate; null keeps all
selection: auto     # how they are chosen: auto (as lime does) or lasso
estimator: classic
kernel_size: 4.0    # of quickshift; larger gives fewer segments
scale_kernel: true  # kernel_size is for 224 px and scales with the image
engine: fast        # or reference: the stock lime package
