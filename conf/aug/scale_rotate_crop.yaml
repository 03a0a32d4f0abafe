# A random scale, rotation and crop, for images with no up or down, such as those of skin.
method: xaigate.augment.scale_rotate_crop.ScaleRotateCrop
p: 1.0
min_scale: 0.875
max_scale: 1.25
degrees: 180.0  # either way
