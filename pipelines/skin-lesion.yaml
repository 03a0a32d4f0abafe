# The ABELE paper's study: a ResNet-50 that may answer "unknown", explained by ABELE, LIME and LORE.
#   xaigate run skin-lesion data.root=DIR [profile=small]      HAM10000
#   xaigate run skin-lesion data=isic2019 data.root=DIR        the ISIC 2019 training set, as in the paper
data: ham10000  # both presets keep all photographs of a lesion in one split
data.aspect: crop
data.resize: 256
data.size: 224
model: resnet50
augs:
  augmented: {use: scale_rotate_crop}
train:
  loss: one_vs_rest
  learning_rate: 0.0001
  epochs: 60  # the paper gives neither this nor its confidence for "unknown"
  unknown_share: 0.1
explainers:
  abele: {}
  lime: {estimator: classic}
  lore: {}
evaluate:
  images: 200

profiles:
  small:
    data.resize: 64
    data.size: 56
    train: {epochs: 20, learning_rate: 0.001}
    evaluate.images: 21
    sanity.images: 0
