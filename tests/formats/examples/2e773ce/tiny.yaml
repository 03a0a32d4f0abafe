data.size: 32
data.phantoms.count: 60
models:
  tiny: {use: speck, weights: random}
train.epochs: 2
augs: [none]
explainers:
  lime: {samples: 30}
evaluate.images: 2
sanity.images: 0
tracking.images: false
device: cpu
precision: fp32
