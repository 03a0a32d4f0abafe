# The refined-LIME paper's study: three frozen networks in five folds, then plain against refined LIME.
#   xaigate run brain-mri data.root=DIR [profile=small]
data: br35h
data.size: 224
models: [inception_v3, resnetv2_50, nasnet_large]
model.frozen: true
model.hidden: [256]  # the paper does not give the widths of its dense layers
train:
  folds: 5  # stratified, with all copies of a scan in one fold
  epochs: 10
  patience: 3
  schedule: constant
  class_weights: false
explainers:  # the refined ones reuse lime's model calls
  lime: {}
  refined_lime: {}
  canny: {use: refined_lime, detector: canny}
  laplace: {use: refined_lime, detector: laplace}
  otsu: {use: refined_lime, detector: otsu}
explainer.estimator: classic
evaluate:
  images: 60  # of each fold
  annotated: true
  organ: auto
  metrics: [default, coverage]

profiles:
  small:
    data.size: 112
    models: [mobilenet, resnet18]
    model.frozen: true
    model.hidden: [256]
    explainer.samples: 300
    evaluate:
      images: 12
      metrics: [fidelity, overlap, localisation, refinement, coverage]
    sanity.images: 0
