# What `xaigate init` starts a study from.
model: resnet18
augs: [none, flip_crop, trivial]
explainers: [lime, grad_cam]
seeds: [0]
profiles:
  small:
    data.size: 112
    model: mobilenet
    evaluate.images: 24
