# Written by `xaigate dvc STUDY [key=value ...]`. Change settings in the study's file or in conf/.
stages:
  plan:
    cmd: xaigate stage plan quickstart
    deps:
    - conf
    - src/xaigate
    - constraints.txt
    outs:
    - outputs/dvc/plan:
        cache: false
    params:
    - pipelines/quickstart.yaml: null
  prepare:
    cmd: xaigate stage prepare
    deps:
    - outputs/dvc/plan/prepare.json
    outs:
    - outputs/dvc/prepare
  train:
    matrix:
      model:
      - mobilenet
      aug:
      - none
      - flip_crop
      - trivial
      - mixup
      seed:
      - 0
      fold:
      - 0
    cmd: xaigate stage train/${item.model}-${item.aug}-${item.seed}-${item.fold}
    deps:
    - outputs/dvc/plan/train/${item.model}-${item.aug}-${item.seed}-${item.fold}.json
    - outputs/dvc/prepare
    outs:
    - outputs/dvc/train/${item.model}-${item.aug}-${item.seed}-${item.fold}
  explain:
    matrix:
      model:
      - mobilenet
      aug:
      - none
      - flip_crop
      - trivial
      - mixup
      seed:
      - 0
      fold:
      - 0
      explainer:
      - lime
      - shap
    cmd: xaigate stage explain/${item.model}-${item.aug}-${item.seed}-${item.fold}-${item.explainer}
    deps:
    - outputs/dvc/plan/explain/${item.model}-${item.aug}-${item.seed}-${item.fold}-${item.explainer}.json
    - outputs/dvc/prepare
    - outputs/dvc/train/${item.model}-${item.aug}-${item.seed}-${item.fold}
    outs:
    - outputs/dvc/explain/${item.model}-${item.aug}-${item.seed}-${item.fold}-${item.explainer}
  evaluate:
    matrix:
      model:
      - mobilenet
      aug:
      - none
      - flip_crop
      - trivial
      - mixup
      seed:
      - 0
      fold:
      - 0
      explainer:
      - lime
      - shap
    cmd: xaigate stage evaluate/${item.model}-${item.aug}-${item.seed}-${item.fold}-${item.explainer}
    deps:
    - outputs/dvc/plan/evaluate/${item.model}-${item.aug}-${item.seed}-${item.fold}-${item.explainer}.json
    - outputs/dvc/prepare
    - outputs/dvc/train/${item.model}-${item.aug}-${item.seed}-${item.fold}
    - outputs/dvc/explain/${item.model}-${item.aug}-${item.seed}-${item.fold}-${item.explainer}
    outs:
    - outputs/dvc/evaluate/${item.model}-${item.aug}-${item.seed}-${item.fold}-${item.explainer}
  compare:
    cmd: xaigate stage compare
    deps:
    - outputs/dvc/plan/compare.json
    - outputs/dvc/prepare
    - outputs/dvc/train/mobilenet-none-0-0
    - outputs/dvc/train/mobilenet-flip_crop-0-0
    - outputs/dvc/train/mobilenet-trivial-0-0
    - outputs/dvc/train/mobilenet-mixup-0-0
    - outputs/dvc/explain/mobilenet-none-0-0-lime
    - outputs/dvc/explain/mobilenet-none-0-0-shap
    - outputs/dvc/explain/mobilenet-flip_crop-0-0-lime
    - outputs/dvc/explain/mobilenet-flip_crop-0-0-shap
    - outputs/dvc/explain/mobilenet-trivial-0-0-lime
    - outputs/dvc/explain/mobilenet-trivial-0-0-shap
    - outputs/dvc/explain/mobilenet-mixup-0-0-lime
    - outputs/dvc/explain/mobilenet-mixup-0-0-shap
    - outputs/dvc/evaluate/mobilenet-none-0-0-lime
    - outputs/dvc/evaluate/mobilenet-none-0-0-shap
    - outputs/dvc/evaluate/mobilenet-flip_crop-0-0-lime
    - outputs/dvc/evaluate/mobilenet-flip_crop-0-0-shap
    - outputs/dvc/evaluate/mobilenet-trivial-0-0-lime
    - outputs/dvc/evaluate/mobilenet-trivial-0-0-shap
    - outputs/dvc/evaluate/mobilenet-mixup-0-0-lime
    - outputs/dvc/evaluate/mobilenet-mixup-0-0-shap
    outs:
    - outputs/dvc/compare
metrics:
- outputs/dvc/compare/metrics.json
plots:
- val_loss:
    x: epoch
    y:
      outputs/dvc/train/mobilenet-none-0-0/curves.csv: val_loss
      outputs/dvc/train/mobilenet-flip_crop-0-0/curves.csv: val_loss
      outputs/dvc/train/mobilenet-trivial-0-0/curves.csv: val_loss
      outputs/dvc/train/mobilenet-mixup-0-0/curves.csv: val_loss
- val_balanced_accuracy:
    x: epoch
    y:
      outputs/dvc/train/mobilenet-none-0-0/curves.csv: val_balanced_accuracy
      outputs/dvc/train/mobilenet-flip_crop-0-0/curves.csv: val_balanced_accuracy
      outputs/dvc/train/mobilenet-trivial-0-0/curves.csv: val_balanced_accuracy
      outputs/dvc/train/mobilenet-mixup-0-0/curves.csv: val_balanced_accuracy
