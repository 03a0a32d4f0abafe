"""What version 0.1.0 stored opens whole, with the values that it read itself."""

from pathlib import Path

import mlflow
import numpy as np
import pytest
from PIL import Image

from tests.formats import readings
from tests.formats.readings import assert_holds
from xaigate.data.store import PreparedSet
from xaigate.steps.folders import fingerprint_of


def folder(step):
    return next(Path("outputs", step).iterdir())


def test_the_prepared_set(released):
    assert_holds(readings.plain(readings.prepared_set(folder("prepare"))), released["prepared"])


@pytest.mark.parametrize(("kind", "place"), [("trained", "outputs/train/*/*"), ("imported", "mlruns/2/*/*/*/data/*")])
def test_a_bundle(released, kind, place):
    (description,) = Path().glob(f"{place}/bundle.json")
    assert_holds(readings.plain(readings.bundle(description.parent, PreparedSet(folder("prepare")))), released[kind])


def test_the_maps(released):
    assert_holds(readings.plain(readings.maps(folder("explain"), PreparedSet(folder("prepare")))), released["maps"])


def test_the_scores_give_the_same_comparison_and_no_new_version(released, cli):
    assert fingerprint_of(folder("evaluate")) == released["scores"]["fingerprint"]
    compared = cli("compare", "--json")
    assert compared.code == 0, compared.err
    now = {(row["explainer"], row["metric"]): row for row in compared.json["summary"]}
    assert_holds([now[row["explainer"], row["metric"]] for row in released["findings"]], released["findings"])
    assert compared.json["best"] == "models:/tiny/1"


def test_the_ledger_and_its_champions_still_verify(released, cli):
    history = cli("history", "tiny", "--json").json
    assert [entry["action"] for entry in history["entries"]] == ["promote", "promote", "rollback"]
    assert_holds(history, released["history"])
    (finding,) = cli("monitor", "--once", "--again", "--json", "device=cpu").json["findings"]
    assert (finding["bundle_digest"], finding["bytes_changed"]) == (released["trained"]["digest"], False)
    back = cli("rollback", "tiny", "--to", "2", "--json")
    assert (back.json["number"], back.json["bundle_digest"]) == (4, released["imported"]["digest"])


def test_mlflow_serves_the_champion(released, cli, tmp_path):
    assert cli("history", "tiny").code == 0
    Image.fromarray(PreparedSet(folder("prepare")).image(0)).save(tmp_path / "first.png")
    answer = mlflow.pyfunc.load_model("models:/tiny@champion").predict([(tmp_path / "first.png").read_bytes()])
    np.testing.assert_allclose(answer.to_numpy()[0], released["trained"]["probabilities"][0], atol=1e-3)
