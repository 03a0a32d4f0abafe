import shutil

import pytest

from tests.release.registered import Registered, empty_store
from xaigate.release.rollback import bytes_digest
from xaigate.steps.subject import Subject


@pytest.fixture
def model(project, tmp_path_factory):
    model = Registered(empty_store(project, tmp_path_factory), "chest", project)
    for _ in range(3):
        number = model.add()
        model.promote(number, data_digest=f"data {number}")
    return model


def test_each_rollback_goes_one_further_back(model, cli):
    first = cli("rollback", "chest", "--reason", "slow", "--json").json
    assert (first["action"], first["version"], first["reason"], first["data_digest"]) == (
        "rollback",
        2,
        "slow",
        "data 2",
    )
    assert model.alias == 2
    assert (cli("rollback", "chest").code, model.alias) == (0, 1)
    last = cli("rollback", "chest")
    assert (last.code, model.alias) == (1, 1)
    assert "no earlier champion" in last.err


def test_changed_and_deleted_versions_are_passed_over(model, cli):
    model.promote(model.add())
    (model.files(3) / "model.onnx").write_text("swapped")
    model.client.delete_model_version("chest", "2")
    outcome = cli("rollback", "chest")
    assert model.alias == 1
    assert "version 3, which no longer has the bytes" in outcome.err
    assert "version 2, which was deleted" in outcome.err


def test_a_named_version_is_verified_too(model, cli):
    (model.files(1) / "bundle.json").unlink()
    outcome = cli("rollback", "chest", "--to", 1)
    assert (outcome.code, model.alias) == (1, 3)
    assert "no longer has the bytes" in outcome.err
    assert (cli("rollback", "chest", "--to", 2).code, model.alias) == (0, 2)


def test_rollback_is_no_way_round_the_gate(model, cli):
    model.move_by_hand(model.add())
    assert (cli("rollback", "chest").code, model.alias) == (0, 3)
    outcome = cli("rollback", "chest", "--to", 4)
    assert (outcome.code, model.alias) == (2, 3)
    assert "never a checked champion" in outcome.err


def test_files_out_of_reach_are_not_taken_for_changed_ones(model, cli):
    shutil.rmtree(model.files(2))
    assert (cli("rollback", "chest").code, model.alias) == (3, 3)


def test_a_removed_alias_is_restored(model, cli):
    model.client.delete_registered_model_alias("chest", "champion")
    cli("rollback", "chest")
    assert (model.story[-2:], model.alias) == ([("removed", 3), ("rollback", 3)], 3)


def test_bytes_are_hashed_as_the_gate_hashes_them(bundle, small_settings):
    assert bytes_digest(bundle) == Subject(bundle, small_settings).digest
