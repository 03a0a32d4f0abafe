# Four augmentations and two explainers on generated phantoms: a few minutes on two cores, and no data needed.
data: phantoms
data.size: 64
model: mobilenet
train:
  epochs: 6
augs: [none, flip_crop, trivial, mixup]
explainers:
  lime: {samples: 500}
  shap: {max_evals: 500}
evaluate:
  images: 24
sanity:
  images: 10
  samples: 200

profiles:
  small: {}  # it is small already
