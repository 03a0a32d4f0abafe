# A horizontal flip and a mild resized crop, each with probability p.
method: xaigate.augment.flip_crop.FlipCrop
p: 0.5
flip: true
min_area: 0.85
min_ratio: 0.95
max_ratio: 1.05
