# Four augmentations and two explainers on generated phantoms: a few minutes on two cores, and no data needed.
data: phantoms
data.size: 64
model: mobilenet
train:
  epochs: 6
augs: [none, flip_crop, trivial, mixup]
explainers:
  # A flat lesion forms a segment of its own, which its mean colour would not hide.
  lime: {samples: 500, fill: blur}
  shap: {max_evals: 500}
evaluate:
  images: 24
sanity:
  images: 10
  samples: 200

profiles:
  small: {}  # it is small already
