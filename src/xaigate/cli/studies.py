"""Commands for whole studies."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from xaigate.cli.arguments import Json, split_words
from xaigate.cli.output import interval, show, table
from xaigate.errors import Refused, require

if TYPE_CHECKING:
    from xaigate.config.study import Study
    from xaigate.steps.study import Progress

StudyWords = Annotated[
    list[str] | None,
    typer.Argument(metavar="[STUDY] [KEY=VALUE]...", help="A name in pipelines/ or a YAML file, and settings."),
]
Plan = Annotated[
    bool, typer.Option("--plan", help="Only list the stages, with the time and disk that a short trial forecasts.")
]


def run(words: StudyWords = None, json: Json = False, plan: Plan = False) -> None:
    """Run a study: train, explain and score every cell, then compare them. Finished cells are not run again.

    With executor=ray, on a Ray cluster; see docs/cluster.md.
    """
    from xaigate.cluster.settings import split_executor

    names, overrides = split_words(words)
    ray, overrides = split_executor(overrides)
    study = _study(names, overrides)
    if ray and ray.address and not plan and study.settings().device == "cuda":
        # The GPUs are the workers'; the driver may have none.
        checked = replace(study, shared=study.shared | {"device": "auto"})
    else:
        checked = study
    from xaigate.steps.preflight import check_study

    check_study(checked)
    if plan:
        return _show_plan(study, json)
    from xaigate.steps.last_run import remember
    from xaigate.steps.study import Progress
    from xaigate.tracking.runs import Tracker

    progress = Progress(study, Tracker(study.settings().tracking, opened_for="compare"))
    if ray:
        from xaigate.cluster.driver import run_cells

        run_cells(progress, ray)
    else:
        progress.run_cells()
    remember(progress, overrides)
    return _compare(progress, json)


def compare(words: StudyWords = None, json: Json = False) -> None:
    """Report on a study's last run, and register its best model as `candidate`."""
    from xaigate.steps.last_run import recall

    names, overrides = split_words(words)
    _compare(recall(names[0] if names else None, overrides), json)


def dvc(words: StudyWords = None) -> None:
    """Write dvc.yaml for a study, so that `dvc repro` runs it."""
    from xaigate.steps.dvc_file import write_pipeline

    names, overrides = split_words(words)
    study = _study(names, overrides)
    write_pipeline(study, [*(names or [_default_study()]), *(w for w in words or [] if w not in names)])
    print(f"dvc.yaml now runs {study.name}. Next: dvc repro")


def stage(name: str, words: StudyWords = None) -> None:
    """One stage of dvc.yaml."""
    from xaigate.steps.dvc_stages import run_stage, write_plan

    write_plan(words or [_default_study()]) if name == "plan" else run_stage(name)


def ui(
    study: Annotated[str | None, typer.Argument(help="By default the one with the newest run.")] = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
    browser: Annotated[bool, typer.Option(help="Open a browser window.")] = True,
) -> None:
    """Start a light MLflow UI on this machine and open a study's runs."""
    from xaigate.tracking.ui import serve

    serve(study, port, browser)


def _default_study() -> str:
    """In a project from `xaigate init`, its own."""
    from xaigate.config.files import PROJECT_DATA

    if not Path(f"conf/data/{PROJECT_DATA}.yaml").is_file():
        return "quickstart"
    own = sorted(path.stem for path in Path("pipelines").glob("*.yaml"))
    require(len(own) <= 1, f"This project has several studies. Name one of {', '.join(own)}.")
    return own[0] if own else "quickstart"


def _study(names: list[str], overrides: dict[str, Any]) -> "Study":
    from xaigate.config.study import load_study

    require(len(names) <= 1, f"Expected one study and then key=value settings, not {' '.join(names)}.")
    return load_study(names[0] if names else _default_study(), overrides)


def _show_plan(study: "Study", json: bool) -> None:
    from rich.filesize import decimal

    from xaigate.cluster.plan import plan_of

    plan = plan_of(study)
    total, stages = plan["total"], plan["stages"]
    rows = (
        [row["stage"], row["state"], f"{row['model_calls']:,}" if row["model_calls"] else None]
        + ([_duration(row["seconds"]), decimal(row["bytes"])] if row["seconds"] else [None, None])
        for row in stages
    )
    done = sum(row["state"] == "done" for row in stages)
    show(
        plan,
        json,
        table(["stage", "state", "model calls", "time", "disk"], rows),
        f"Cells: {len(plan['cells']):,}. Stages done: {done:,} of {len(stages):,}.",
        f"Still to do: {total['model_calls']:,} model calls, {decimal(total['bytes'])} of disk, and about "
        f"{_duration(total['seconds'])} on this machine ({_duration(total['cpu_seconds'])} of processor time).",
        f"Not counted: {'; '.join(plan['not_counted'])}.",
    )


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.{int(seconds < 10)}f} s"


def _compare(progress: "Progress", json: bool) -> None:
    from xaigate.steps import compare as step
    from xaigate.steps.folders import read_json

    comparison = step.compare(progress)
    findings = read_json(comparison.folder / step.FINDINGS)
    report = (comparison.folder / step.REPORT).resolve()
    show(
        {"report": report, "best": comparison.best, "failures": progress.failures, **findings},
        json,
        _comparison_table(findings),
        *findings["answer"],
        "",
        f"Report: {report}",
        f"Best model: {comparison.best}",
        f"Compare the runs with: xaigate ui {progress.study.name}",
    )
    if progress.failures:
        causes = "\n".join(f"  {name}: {why}" for name, why in progress.failures.items())
        raise Refused(f"These stages failed. A rerun repeats only them.\n{causes}")


def _comparison_table(findings: dict[str, Any]) -> Any:
    figures = {(row["arm"], row["explainer"], row["metric"]): interval(row) for row in findings["summary"]}
    verdicts: dict[tuple[str, str], set[str]] = {}
    for row in findings["sanity"]:
        verdicts.setdefault((row["arm"], row["explainer"]), set()).add(row["status"])
    arms = dict.fromkeys(arm for arm, _, _ in figures)
    explainers = dict.fromkeys(explainer for _, explainer, _ in figures if explainer) or [""]
    return table(
        ["arm", "explainer", "balanced accuracy", "fidelity", "overlap", "sanity"],
        (
            [
                arm,
                explainer,
                figures.get((arm, "", "balanced_accuracy")),
                *(figures.get((arm, explainer, metric)) for metric in ("fidelity", "overlap")),
                "/".join(sorted(verdicts.get((arm, explainer), []))) or None,
            ]
            for arm in arms
            for explainer in explainers
        ),
    )


COMMANDS = (run, compare, dvc, stage, ui)
