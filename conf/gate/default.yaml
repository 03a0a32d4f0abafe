# What a model must show to become champion; docs/gate.md gives the reasons. Other policies list only what differs.
waive: []                  # checks to leave out, by name; the verdict shows them as waived

accuracy_floor: 0.7        # balanced accuracy
sensitivity_floor: 0.6     # of every class
class_floors: {}           # sensitivity floors for single classes, as {melanoma: 0.9}
champion_margin: 0.02      # balanced accuracy that may be lost against the champion
champion_strict: false     # true demands that the whole interval lies within the margin

explainer: lime
explainer.samples: 500
explainer.estimator: classic  # with which the limits were tried
explainer.segmenter: grid
explainer.fill: blur
explainer.fill_blur: 0.5
images: 16                 # explained at first; an inconclusive check doubles them
sanity_images: 12
sanity_samples: 250        # the most model calls an explanation in the sanity check
most_images: null          # where the doubling stops; null goes on while there are images
region: auto               # where attribution must lie: lesion, organ, or auto (the lesion if any is annotated)
lift_floor: 1.0            # 1 is chance

dilation: 0.03             # by which masks grow before they are hidden, as a share of the image's side
hidden_auc_limit: 0.75     # with the organ hidden
hidden_auc_strict: false   # true demands that the whole interval lies below the limit
lesion_effect_floor: 0.05  # probability lost by hiding the lesion, beyond that lost by hiding as much elsewhere
