#!/usr/bin/env bash
# Every GPU check and benchmark. Needs neither MLflow nor DVC.
#   benchmarks/gpu.sh DENSENET.safetensors COVID_QU_EX_DIR PREPARED_SET [checks|explainers|others|error|sanity|abele|training|cell ...]
set -uo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH="src${PYTHONPATH:+:$PYTHONPATH}"
weights=$1 images=$2 prepared=$3
shift 3
race() { python -m "benchmarks.$1" --device cuda --weights "$weights" --images "$images" --samples 4000 "${@:2}"; }

failed=0
for part in ${*:-checks explainers others error sanity abele training cell}; do
  case $part in
    checks) python -m pytest -q --tb=short -n 5 tests/scoring tests/augment tests/training tests/explainers/test_parity.py ;;
    explainers) race explainers --study 100 --peers "as commonly used" tuned ;;
    others) race explainers --repeats 1 --peers tuned --networks resnet50 vit_small_patch16_224 ;;
    error) race equal_error ;;
    sanity) race sanity --repeats 3 ;;
    abele) python -m benchmarks.abele --size 224 --device cuda ;;
    training) python -m benchmarks.training --device cuda "$prepared" ;;
    cell) python -m benchmarks.paper_cell device=cuda "data.prepared=$prepared" aug=trivial seed=0 ;;
    *) echo "Unknown part: $part" >&2; false ;;
  esac || failed=1
done
exit $failed
