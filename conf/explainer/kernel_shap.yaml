# Kernel SHAP over segments; exact where 2^segments is at most samples.
method: xaigate.explainers.kernel_shap.KernelShap
samples: 1024
segmenter: quickshift  # or slic, felzenszwalb, grid, or the import path of your own function
segments: 49        # about how many; not for quickshift
kernel_size: 4.0    # of quickshift; larger gives fewer segments
scale_kernel: true  # kernel_size is for 224 px and scales with the image
fill: mean          # of a hidden segment: its mean colour, constant or blur
fill_value: 0       # the constant's grey level
fill_blur: 0.25     # the blur's box, as a share of the image's side
