# The augmentation paper's protocol: does an augmentation change accuracy, and the quality of explanations?
#   xaigate run chest-xray data.root=DIR                    the COVID-19 Radiography Database
#   xaigate run chest-xray data=default data.root=DIR       your own data
data: covid_radiography
data.max_per_class: 6012  # Normal, down to the size of the next largest class
model: densenet121
augs:
  baseline: {use: none}
  flip_crop: {}
  trivial: {}
  mixup_25: {use: mixup, p: 0.25}
  mixup_50: {use: mixup, p: 0.5}
  mixup_75: {use: mixup, p: 0.75}
  mixup_100: {use: mixup, p: 1.0}
explainers:
  lime: {samples: 4000, features: 5, estimator: classic}
  shap: {max_evals: 4000, width: 50}
train:
  epochs: 65
  batch: 48
  learning_rate: 0.005
  schedule: step
  step_epoch: 40
  step_rate: 0.001
  keep: last
# The paper has one seed and four images, which can separate nothing.
seeds: [0, 1, 2]
evaluate:
  images: 100
sanity:
  images: 12
  samples: 4000

profiles:
  small:
    data.size: 112
    model: mobilenet
    train: {epochs: 6, learning_rate: 0.001, step_epoch: 4, step_rate: 0.0002}
    explainers.lime.samples: 500
    explainers.shap.max_evals: 400
    evaluate.images: 36
    sanity: {images: 12, samples: 250}
