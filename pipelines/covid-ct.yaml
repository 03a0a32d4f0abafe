# The pulmonary LIME paper's protocol: three networks under one dense head, five folds, LIME with K-Lasso.
#   xaigate run covid-ct data.root=DIR                  COVID-CT
#   xaigate run covid-ct data=covidx data.root=DIR      COVIDx
data: covid_ct
models: [resnet50, densenet169, mobilenet]
model.hidden: [256]
model.dropout: 0.5
aug: none
explainers:
  lime: {samples: 1000, features: 5, selection: lasso, estimator: classic}
# From the paper's pseudocode; its prose gives other figures.
train:
  epochs: 28
  batch: 32
  learning_rate: 0.0001
  schedule: constant
  class_weights: false
  keep: last
  folds: 5
evaluate:
  images: 20

profiles:
  small:
    data.size: 112
    models: [resnet18, mobilenet]
    train: {epochs: 8, learning_rate: 0.0005, schedule: cosine}
    explainers.lime.samples: 400
    evaluate.images: 12
