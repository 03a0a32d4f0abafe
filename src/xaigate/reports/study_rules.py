"""The report's sections on explanations by rules and exemplars, and on the autoencoder behind them."""

from collections.abc import Iterator
from dataclasses import asdict

import pandas as pd

from xaigate.reports.study_analysis import ESTIMATE, Aligned, Analysis
from xaigate.reports.study_results import AutoencoderResults
from xaigate.reports.study_tables import Entry, Table
from xaigate.reports.study_words import counted, explainer_name, interval, number, quoted
from xaigate.stats.intervals import estimate_mean

ERRORS = {"rmse": "Autoencoder", "rmse_thumbnail": "7×7 thumbnail", "rmse_pca": "PCA"}
PARTS = {
    "counter_rules": "With a counter-rule",
    "exemplars": "With exemplars",
    "counter_classes": "With a counter-exemplar",
    "keeps_class": "Reconstruction keeps the class",
}


def rule_tables(analysis: Analysis) -> dict[str, list[Table]]:
    """By section of the page. `errors` and `pairs` have a table for each autoencoder."""
    found = analysis.results.autoencoders
    return {
        "rules": [table for table in [_parts(analysis)] if table.rows],
        "kept": [table for table in [_kept(analysis)] if table.rows],
        "errors": [_errors(each) for each in found],
        "pairs": [_pairs(each.pairs) for each in found],
    }


def rule_files(analysis: Analysis) -> dict[str, pd.DataFrame]:
    results = analysis.results
    rules = [
        {"arm": case.arm, "explainer": case.explainer, "image": case.image_id}
        | {key: "; ".join(map(str, part)) if isinstance(part, list) else part for key, part in case.summary.items()}
        for case in results.rule_cases
    ]
    errors = [
        {"fold": each.fold, "class": name} | own
        for each in results.autoencoders
        for name, own in each.metrics["classes"].items()
    ]
    pairs = [{"fold": each.fold} | pair for each in results.autoencoders for pair in each.pairs.to_dict("records")]
    return {
        "rules": pd.DataFrame(rules),
        "reconstruction": pd.DataFrame(errors),
        "latent_pairs": pd.DataFrame(pairs),
        "classes_kept": kept_shares(analysis),
    }


def kept_shares(analysis: Analysis) -> pd.DataFrame:
    """How often a reconstruction keeps its image's class, by the image's true class and then for all ("")."""
    kept, rows = analysis.results.kept, []
    for explainer, own in kept.groupby("explainer", sort=False) if len(kept) else ():
        aligned = Aligned(own, analysis.results.arms)
        members = {name: aligned.labels == k for k, name in enumerate(analysis.classes)} | {"": aligned.labels >= 0}
        for arm in aligned.rows:
            values = aligned.values(arm, "kept")
            for name, chosen in members.items():
                estimate = estimate_mean(values[:, chosen], aligned.groups[chosen], bounds=(0, 1))
                rows.append({"arm": arm, "explainer": explainer, "class": name} | asdict(estimate))
    return pd.DataFrame(rows, columns=["arm", "explainer", "class", *ESTIMATE])


def rule_findings(analysis: Analysis) -> Iterator[str]:
    """Sentences for the report's answer."""
    for each in analysis.results.autoencoders:
        metrics, whose = each.metrics, f" of fold {each.fold}" if analysis.n_folds > 1 else ""
        verdict = "beats" if metrics["rmse"] < metrics["rmse_thumbnail"] else "does not beat"
        yield (
            f"The autoencoder{whose} has a held-out RMSE of {number(metrics['rmse'])}, which {verdict} an enlarged 7×7 "
            f"thumbnail ({number(metrics['rmse_thumbnail'])}); PCA has {number(metrics['rmse_pca'])}."
            + (" Its samples have collapsed onto a few pictures." if metrics["collapsed"] else "")
        )
    for row in kept_shares(analysis).loc[lambda shares: shares["class"] == ""].itertuples():
        yield (
            f"For {row.mean:.0%} of {counted(row.n, 'image')}, {quoted(row.arm)} gives the reconstruction the class "
            f"that it gives the image. For any other, {explainer_name(row.explainer)} cannot show what decided it."
        )


def _parts(analysis: Analysis) -> Table:
    cells: dict[str, list[dict]] = {}
    for case in analysis.results.rule_cases:
        cells.setdefault(f"{explainer_name(case.explainer)}, {case.arm}", []).append(case.summary)
    rows = [
        [
            Entry(name),
            Entry(f"{len(found):,}"),
            *(Entry(f"{sum(bool(each[key]) for each in found):,}") if key in found[0] else Entry() for key in PARTS),
            _tree_fidelity(found),
        ]
        for name, found in cells.items()
    ]
    return Table("", ["Explainer, arm", "Explanations", *PARTS.values(), "Tree's held-out fidelity"], rows)


def _tree_fidelity(summaries: list[dict]) -> Entry:
    fidelity, chance = pd.DataFrame(summaries)[["fidelity_heldout", "fidelity_heldout_chance"]].astype(float).mean()
    return Entry(number(fidelity), f"chance {number(chance)}")


def _kept(analysis: Analysis) -> Table:
    rows = [
        [
            Entry(f"{explainer_name(explainer)}, {arm}"),
            *(Entry(number(row.mean), interval(row.low, row.high)) for row in shares.itertuples()),
        ]
        for (explainer, arm), shares in kept_shares(analysis).groupby(["explainer", "arm"], sort=False)
    ]
    return Table(
        "How often a reconstruction keeps its class", ["Explainer, arm", *analysis.classes, "All images"], rows
    )


def _errors(found: AutoencoderResults) -> Table:
    columns = [*found.metrics["classes"].items(), ("All images", found.metrics)]
    rows = [[Entry(name), *(Entry(f"{own[key]:.4f}") for _, own in columns)] for key, name in ERRORS.items()]
    return Table("", ["RMSE", *(name for name, _ in columns)], rows)


def _pairs(pairs: pd.DataFrame) -> Table:
    rows = [
        [
            Entry(f"{row.first} against {row.second}"),
            Entry(number(row.balanced_accuracy), interval(row.low, row.high)),
            Entry(number(row.accuracy), f"commoner class {number(row.accuracy_chance)}"),
            Entry(f"{row.n:,}"),
        ]
        for row in pairs.sort_values("balanced_accuracy", ascending=False).itertuples()
    ]
    return Table("", ["Classes", "Balanced accuracy", "Accuracy", "Images"], rows)
