"""Cells of the chest-xray study with the paper's network and settings, through the library: no MLflow needed.

python -m benchmarks.paper_cell data.prepared=DIR aug=trivial seed=0
"""

import sys
import time

from xaigate.config.overrides import parse_overrides
from xaigate.config.study import load_study
from xaigate.steps.evaluate import SUMMARY, evaluate
from xaigate.steps.explain import RUNTIME, explain
from xaigate.steps.folders import read_json
from xaigate.steps.graph import stages
from xaigate.steps.prepare import prepare
from xaigate.steps.subject import Subject
from xaigate.steps.train import BUNDLE, METRICS, train


def main() -> None:
    study = load_study("chest-xray", parse_overrides(sys.argv[1:]))
    start = time.monotonic()

    def report(what: str) -> None:
        print(f"[{time.monotonic() - start:4.0f} s] {what}", flush=True)

    for stage in stages(study, "evaluate"):
        settings = study.settings(stage.cell)
        data = prepare(settings.data, settings.workspace, settings.expectations)
        trained = train(settings, data)
        scores = read_json(trained / METRICS)
        shown = {name: round(v, 3) for name, v in scores["test"].items() if name.startswith("accuracy") or name == "f1"}
        report(f"{stage.name}: {shown}, ONNX error {scores['onnx_error']:.1e}")
        subject = Subject(trained / BUNDLE, settings)
        explained = explain(settings, subject, data)
        report(f"explained with {read_json(explained / RUNTIME)}")
        summary = read_json(evaluate(settings, subject, data, explained) / SUMMARY)
        report(f"sanity check: {summary['sanity']}")
        for metric, figures in summary["metrics"].items():
            print(f"  {metric}:", *(f"{name} {v:.3g}" for name, v in figures.items() if isinstance(v, int | float)))


if __name__ == "__main__":
    main()
