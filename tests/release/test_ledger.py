import itertools
import json
import time
from dataclasses import asdict, replace

import pytest
from mlflow.exceptions import MlflowException

from tests.release.registered import Killed, Meddled, Registered, die, empty_store
from xaigate.errors import BadInput
from xaigate.release.ledger import NOTE_LIFETIME, ChampionChanged, Ledger
from xaigate.tracking.registry import Version


@pytest.fixture
def model(project, tmp_path_factory):
    model = Registered(empty_store(project, tmp_path_factory), "chest", project)
    for _ in range(3):
        model.add()
    return model


def test_an_entry_keeps_its_evidence_whole(model, monkeypatch):
    monkeypatch.delenv("GITHUB_ACTOR", raising=False)
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "releaser")
    verdict = {"passed": False, "detail": "é'\"%" * 5000}
    promoted = model.promote(2, verdict=verdict, policy={"floor": 0.7}, override="it's urgent", evidence_run="run")
    (entry,) = model.ledger.entries()
    assert entry == promoted == model.ledger.champion()
    assert (entry.number, entry.verdict, entry.override, model.alias) == (1, verdict, "it's urgent", 2)
    assert entry.actor.startswith("releaser@")


def test_records_stay_off_the_models_page_and_no_notes_are_left(model):
    model.promote(1)
    model.promote(2)
    (listed,) = model.client.search_registered_models()
    assert (listed.name, list(listed.tags)) == ("chest", ["xaigate.applied"])


def test_of_two_promoters_that_saw_one_champion_the_second_must_compare_again(model):
    model.promote(1)
    with pytest.raises(ChampionChanged):
        model.promote(2, Meddled(model.client, "create_prompt", lambda: model.promote(3)))
    assert (model.story, model.alias) == ([("promote", 1), ("promote", 3)], 3)


def test_a_move_by_hand_during_the_gate_voids_the_comparison(model):
    judged_against = model.promote(1)
    model.move_by_hand(3)
    evidence = {"verdict": {}, "policy": {}, "bundle_digest": "", "data_digest": ""}
    with pytest.raises(ChampionChanged):
        model.ledger.promote(Version("chest", 2, ""), after=judged_against, **evidence)
    assert (model.story, model.alias) == ([("promote", 1), ("manual", 3)], 3)


def test_a_kill_before_any_request_promotes_wholly_or_not_at_all(model):
    model.promote(1)
    outcomes = set()
    for call in itertools.count(1):
        before, next_version = model.story, 3 - model.alias
        try:
            model.promote(next_version, Meddled(model.client, call))
            break
        except Killed:
            champion = model.ledger.champion()
        assert model.story in (before, [*before, ("promote", next_version)])
        assert model.alias == champion.version.number == model.story[-1][1]
        outcomes.add(model.story == before)
    assert outcomes == {True, False}


def test_a_move_back_by_hand_is_not_taken_for_a_lagging_alias(model):
    model.promote(1)
    model.promote(2)
    model.move_by_hand(1)
    champion = model.ledger.champion()
    assert (champion.action, champion.actor, champion.verdict, model.alias) == ("manual", "unknown", None, 1)


def test_a_move_by_hand_after_a_kill_is_recorded_too(model):
    model.promote(1)
    with pytest.raises(Killed):
        model.promote(2, Meddled(model.client, "set_registered_model_alias"))
    model.move_by_hand(3)
    model.ledger.reconcile()
    assert (model.story, model.alias) == ([("promote", 1), ("promote", 2), ("manual", 3)], 3)


def test_a_slow_writer_undoes_its_own_late_write(model):
    model.promote(1, Meddled(model.client, "set_registered_model_alias", lambda: model.promote(2)))
    assert (model.story, model.alias) == ([("promote", 1), ("promote", 2)], 2)


def test_the_late_write_of_a_killed_writer_is_not_taken_for_a_move_by_hand(model, monkeypatch):
    def overtaken():
        model.promote(2)
        slow.at, slow.meddle = slow.calls + 1, die

    slow = Meddled(model.client, "set_registered_model_alias", overtaken)
    with pytest.raises(Killed):
        model.promote(1, slow)
    assert model.alias == 1
    later = time.time() + 2 * NOTE_LIFETIME
    monkeypatch.setattr(time, "time", lambda: later)
    model.ledger.reconcile()
    assert (model.story, model.alias) == ([("promote", 1), ("promote", 2)], 2)

    model.move_by_hand(1)
    assert model.ledger.champion().action == "manual"


def test_an_entry_from_someone_without_rights_to_the_model_does_not_move_the_alias(model):
    first = model.promote(1)
    model.ledger.records("entry").claim("000002", asdict(replace(first, number=2, version=Version("chest", 2, ""))))
    assert model.ledger.champion().version.number == model.alias == 1


def test_a_claim_whose_answer_is_lost_is_still_won(model):
    class Deaf(Meddled):
        def create_prompt(self, *record):
            self.client.create_prompt(*record)
            raise MlflowException("Connection reset by peer")

    model.promote(1, Deaf(model.client, None))
    assert (model.story, model.alias) == ([("promote", 1)], 1)


def test_a_deleted_champion_leaves_none_and_the_ledger_goes_on(model):
    model.promote(1)
    model.client.delete_model_version("chest", "1")
    assert model.ledger.champion() is None
    with pytest.raises(BadInput, match="not found"):
        model.promote(1)
    model.promote(2)
    assert model.story == [("promote", 1), ("removed", 1), ("promote", 2)]


def test_a_version_deleted_before_the_alias_followed_does_not_block_the_ledger(model):
    model.promote(1)
    with pytest.raises(Killed):
        model.promote(2, Meddled(model.client, "set_registered_model_alias"))
    model.client.delete_model_version("chest", "2")
    assert model.ledger.champion().version.number == model.alias == 1


def test_a_new_model_of_an_old_name_starts_a_new_ledger(model):
    model.promote(1)
    model.client.delete_registered_model("chest")
    assert Ledger(model.client, "chest").champion() is None
    assert Registered(model.client, "chest", model.folder).story == []


@pytest.mark.parametrize(
    ("text", "complaint"),
    [(json.dumps({"format_version": 2}), "format 2; this xaigate reads up to 1"), ("{", "edited")],
)
def test_a_record_that_cannot_be_read_is_refused(model, cli, text, complaint):
    model.promote(1)
    (record,) = model.client.search_prompts()
    model.client.set_prompt_tag(record.name, "part.00000000", text)
    outcome = cli("history", "chest")
    assert outcome.code == 2
    assert complaint in outcome.err


def test_history_shows_overrides_and_moves_by_hand(model, cli):
    model.promote(1, override="[bold]urgent[/bold]")
    model.move_by_hand(2)
    listed = cli("history", "chest", "--json").json
    assert listed["champion"] == 2
    assert [(entry["action"], entry["version"]) for entry in listed["entries"]] == [("promote", 1), ("manual", 2)]
    shown = cli("history", "chest").out
    assert "override: [bold]urgent[/bold]" in shown
    assert "outside the gate" in shown


def test_history_names_the_nearest_model(model, cli):
    outcome = cli("history", "chets")
    assert (outcome.code, "Did you mean 'chest'" in outcome.err) == (2, True)
