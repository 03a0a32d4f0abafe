"""A study's report: one HTML file that needs no other, with its tables as CSV and its figures as SVG beside it."""

import base64
import io
import shutil
import warnings
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from xaigate.reports.page import render
from xaigate.reports.study_analysis import Analysis
from xaigate.reports.study_answer import answer
from xaigate.reports.study_figures import study_figures, study_sheets
from xaigate.reports.study_folds import f1_tests, fold_figures, fold_tables
from xaigate.reports.study_results import Findings, RuleCase, StudyResults
from xaigate.reports.study_rules import rule_files, rule_tables
from xaigate.reports.study_scores import (
    explainer_differences,
    mean_curves,
    refinement_gains,
    score_figures,
    score_tables,
)
from xaigate.reports.study_tables import study_tables
from xaigate.reports.study_words import counted, explainer_name

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_study_report(results: StudyResults, folder: Path) -> Findings:
    """Write folder/report.html, replacing folder/tables and folder/figures."""
    analysis = Analysis(results)
    sentences = answer(analysis)
    drawn = study_figures(analysis) | score_figures(analysis) | fold_figures(analysis)
    figures = {name: _svg(figure) for name, figure in drawn.items()}
    tables = {name: spreadsheet(table) for name, table in _long_tables(analysis).items() if len(table)}
    _replace(folder / "figures", figures, ".svg")
    _replace(folder / "tables", tables, ".csv")
    page = render(
        "study.html",
        results=results,
        scope=_scope(analysis),
        answer=sentences,
        tables=study_tables(analysis) | score_tables(analysis) | fold_tables(analysis) | rule_tables(analysis),
        figures={name: _embedded(svg, "svg+xml") for name, svg in figures.items()},
        sheets=study_sheets(results),
        shown_rules=_shown_rules(results),
        explainer_name=explainer_name,
        jpeg=_jpeg,
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
    return Findings(sentences, analysis.summary)


def _scope(analysis: Analysis) -> list[str]:
    if not analysis.seeds:
        return []
    fewest, most = min(analysis.seeds.values()), max(analysis.seeds.values())
    return [
        counted(len(analysis.seeds), "arm"),
        counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds",
        *([counted(analysis.n_folds, "fold")] if analysis.n_folds > 1 else []),
        f"{counted(len(analysis.test.images), 'test image')} in {counted(len(set(analysis.test.groups)), 'group')}",
    ]


def _shown_rules(results: StudyResults) -> dict[str, list[RuleCase]]:
    by_image: dict[str, list[RuleCase]] = {}
    for case in results.rule_cases:
        if case.shown:
            by_image.setdefault(case.image_id, []).append(case)
    return by_image


def _long_tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    confusions = [
        (arm, analysis.classes[true], analysis.classes[predicted], count)
        for arm, matrix in analysis.confusions.items()
        for (true, predicted), count in np.ndenumerate(matrix)
    ]
    return {
        "summary": analysis.summary,
        "differences": analysis.differences,
        "fidelity_by_class": analysis.fidelity_by_class,
        "subgroups": analysis.subgroups,
        "confusion": pd.DataFrame(confusions, columns=["arm", "true", "predicted", "count"]),
        "folds": analysis.folds,
        "scores_by_fold": analysis.by_fold,
        "f1_tests": f1_tests(analysis),
        "deletion_and_insertion": mean_curves(analysis),
        "refinement": refinement_gains(analysis),
        "curves": analysis.results.curves,
        "sanity": analysis.sanity,
        "sanity_by_stage": analysis.stages,
        "undefined": analysis.undefined,
        "explainer_differences": explainer_differences(analysis),
        **rule_files(analysis),
    }


def spreadsheet(table: pd.DataFrame) -> bytes:
    """An apostrophe keeps a spreadsheet from running text as a formula. Negative numbers stay numbers."""
    defused = table.map(lambda cell: f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell)
    return defused.to_csv(index=False, float_format="%.6g").encode()


def _svg(figure: Figure) -> bytes:
    # Text stays text, so the browser draws the scripts that matplotlib's font lacks. The salt makes files repeatable.
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "xaigate"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def _jpeg(picture: np.ndarray) -> str:
    """A study shows hundreds of pictures, which as PNG would make the page several times larger."""
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=88, subsampling=0)
    return _embedded(buffer.getvalue(), "jpeg")


def _embedded(image: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def _replace(folder: Path, files: dict[str, bytes], suffix: str) -> None:
    """An earlier report's leftovers would pass for this one's."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / f"{name}{suffix}").write_bytes(content)
