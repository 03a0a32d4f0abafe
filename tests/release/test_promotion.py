import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.release.gate.planted import EXPLAINING, PROBES, write_planted
from xaigate.models.bundle import GRAPH, Bundle
from xaigate.release import promotion
from xaigate.release.ledger import Ledger
from xaigate.steps.subject import Subject
from xaigate.tracking.registry import downloaded, log_bundle, register
from xaigate.tracking.runs import Tracker
from xaigate.tracking.settings import TrackingSettings
from xaigate.tracking.store import connect

QUICK = f"gate.waive=[{','.join(EXPLAINING + PROBES)}]"
VERDICT = Path("outputs/verdict")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """An empty store to copy, since making one takes seconds."""
    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path.parent)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{path}")
        connect()
    return path


@pytest.fixture(autouse=True)
def client(project, store):
    shutil.copy(store, project)
    return connect()


@pytest.fixture(scope="module")
def models(tmp_path_factory, phantoms):
    levels = {"good": 0.66, "also good": 0.65, "worse": 0.8, "bad": 0.95}
    return {name: write_planted(tmp_path_factory.mktemp("m") / "b", phantoms, level=at) for name, at in levels.items()}


@pytest.fixture
def promote(cli, phantoms):
    return lambda model, *words: cli("promote", model, f"data.prepared={phantoms.folder}", "--json", *words)


def registered(folder, name="scans", **marks):
    tracker = Tracker(TrackingSettings())
    with tracker.fill("train", "by hand", marks) as run:
        log_bundle(run, Bundle.open(folder))
    return register(tracker.client, name, run.id)


def stored_graph(client, version):
    return next(Path(client.get_run(version.run_id).info.artifact_uri.removeprefix("file://")).rglob(GRAPH))


def failures(outcome):
    return {check["name"] for check in outcome.json["checks"] if check["status"] == "fail"}


def champion_digest(client, settings):
    with downloaded(client, "models:/scans@champion") as (folder, _):
        return Subject(folder, settings).digest


def test_a_trained_model_passes_every_check_and_is_promoted(cli, client, bundle, small_words, small_settings):
    # So small a set needs all its images for the sanity check, and taking them at once saves time.
    words = [small_words[-1], "gate.sanity_images=40", "tracking.images=false", "--output=out", "--json"]
    outcome = cli("promote", bundle, "name=scans", *words)
    assert outcome.code == 0, outcome.json["checks"]
    assert (outcome.json["promoted"], outcome.json["version"]) == (True, 1)
    assert {check["status"] for check in outcome.json["checks"]} == {"pass"}
    entry = Ledger(client, "scans").champion()
    assert entry.bundle_digest == Subject(bundle, small_settings).digest == champion_digest(client, small_settings)
    assert entry.verdict["checks"] == outcome.json["checks"] and entry.policy == outcome.json["policy"]
    logged = Path(client.download_artifacts(entry.evidence_run, "model_card.html")).read_text(encoding="utf-8")
    assert "data:image" in Path("out/model_card.html").read_text(encoding="utf-8") and "data:image" not in logged


def test_forged_tags_prove_nothing(promote, client, models):
    passed = promote(registered(models["good"]).uri, QUICK).json
    forged = registered(models["bad"], gate="passed", gate_policy=passed["policy_digest"])
    client.log_artifact(forged.run_id, VERDICT / "verdict.json")
    for key, value in client.get_run(passed["run_id"]).data.tags.items():
        client.set_model_version_tag("scans", str(forged.number), key, value)
    outcome = promote(forged.uri, QUICK)
    assert outcome.code == 1 and not outcome.json["promoted"] and "sensitivity/lesion" in failures(outcome)
    assert int(client.get_model_version_by_alias("scans", "champion").version) == passed["version"] != forged.number


def test_a_forged_bundle_tag_does_not_get_other_bytes_the_alias(promote, client, models, small_settings):
    good = Subject(models["good"], small_settings).digest
    registered(models["bad"], bundle=good)
    assert promote(models["good"], "name=scans", QUICK).json["version"] == 2
    assert champion_digest(client, small_settings) == good


def test_a_version_of_another_name_is_registered_only_if_it_passes(promote, client, models):
    refused = promote(registered(models["bad"], "trials").uri, "name=scans", QUICK)
    assert (refused.code, refused.json["version"]) == (1, None)
    assert [model.name for model in client.search_registered_models()] == ["trials"]
    source = registered(models["good"], "trials")
    assert promote(source.uri, "name=scans", QUICK).json["version"] == 1
    assert client.get_model_version_by_alias("scans", "champion").run_id == source.run_id


def test_an_override_promotes_on_the_record(promote, client, models):
    assert promote(models["good"], "name=scans", QUICK, "--override", "just in case").code == 0
    assert promote(models["bad"], "name=scans", QUICK, "--override", " ").code == 2
    outcome = promote(models["bad"], "name=scans", QUICK, "--override", "the scanner was replaced")
    assert (outcome.code, outcome.json["promoted"], outcome.json["passed"]) == (0, True, False)
    assert [entry.override for entry in Ledger(client, "scans").entries()] == [None, "the scanner was replaced"]
    assert "Override: the scanner was replaced" in (VERDICT / "verdict.md").read_text(encoding="utf-8")


def test_a_dry_run_compares_with_the_champion_and_changes_nothing(promote, client, models):
    def state():
        with closing(sqlite3.connect("mlflow.db")) as database:
            return list(database.iterdump()), sorted(Path("mlruns").rglob("*"))

    client.set_registered_model_alias("scans", "champion", str(registered(models["good"]).number))
    before = state()
    good, worse = (promote(models[name], "name=scans", QUICK, "--dry-run") for name in ("also good", "worse"))
    assert (good.code, good.json["passed"], good.json["promoted"]) == (0, True, False)
    assert worse.code == 1 and "champion" in failures(worse)
    assert json.loads((VERDICT / "verdict.json").read_bytes())["checks"] == worse.json["checks"]
    assert state() == before


@pytest.mark.parametrize(("candidate", "champions"), [("also good", [1, 2]), ("worse", [1])])
def test_the_loser_of_a_race_is_compared_with_the_winner(promote, client, models, monkeypatch, candidate, champions):
    rival, version = registered(models["good"]), registered(models[candidate])
    claim = Ledger.promote

    def rival_gets_there_first(ledger, *arguments, **keywords):
        monkeypatch.setattr(Ledger, "promote", claim)
        promote(rival.uri, QUICK)
        return claim(ledger, *arguments, **keywords)

    monkeypatch.setattr(Ledger, "promote", rival_gets_there_first)
    outcome = promote(version.uri, QUICK, "gate.accuracy_floor=0", "gate.sensitivity_floor=0")
    assert [entry.version.number for entry in Ledger(client, "scans").entries()] == champions
    assert "minus the champion's" in outcome.json["checks"][-1]["detail"]
    assert failures(outcome) == (set() if candidate == "also good" else {"champion"})


def test_bytes_swapped_while_the_gate_runs_are_not_promoted(promote, client, models, monkeypatch):
    version, judge = registered(models["good"]), promotion.judge

    def judge_and_swap(*arguments, **keywords):
        shutil.copy(models["bad"] / GRAPH, stored_graph(client, version))
        return judge(*arguments, **keywords)

    monkeypatch.setattr(promotion, "judge", judge_and_swap)
    VERDICT.mkdir(parents=True)
    (VERDICT / "verdict.md").write_text("Gate passed, last week")
    outcome = promote(version.uri, QUICK)
    assert outcome.code == 1 and "no longer holds the bytes" in outcome.err
    assert Ledger(client, "scans").champion() is None and not list(VERDICT.iterdir())


def test_a_champion_whose_bytes_changed_is_no_yardstick(promote, client, models):
    champion = registered(models["good"])
    promote(champion.uri, QUICK)
    shutil.copy(models["bad"] / GRAPH, stored_graph(client, champion))
    outcome = promote(models["also good"], "name=scans", QUICK)
    assert outcome.code == 1 and "have changed since its promotion" in outcome.json["checks"][-1]["detail"]


@pytest.mark.parametrize(
    ("model", "words", "message"),
    [
        ("good", [], "Give name=NAME"),
        ("good", ["name=a/b"], "only letters"),
        ("good", ["name=scans", "--output=mlflow.db"], "cannot be written"),
        ("mlflow.db", ["name=scans"], "xaigate import"),
        ("nowhere", ["name=scans"], "There is no model"),
        ("models:/scans/7", [], "not found"),
    ],
)
def test_bad_input_is_named(promote, models, model, words, message):
    outcome = promote(models.get(model, model), *words)
    assert outcome.code == 2 and message in outcome.err
