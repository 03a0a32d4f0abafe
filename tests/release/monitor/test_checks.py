"""What the monitor finds, and what it does about it."""

import shutil
from dataclasses import replace

import pytest

from xaigate.release.gate.policy import Policy
from xaigate.release.monitor import recheck


def found(outcome):
    return [(finding["version"], finding["status"]) for finding in outcome.json["findings"]]


def test_a_champion_is_checked_once_on_its_recorded_policy_and_afresh_when_asked(model, promote, bundle, once, policy):
    promote(bundle)
    first = once("gate.accuracy_floor=0.99999", "data.prepared=elsewhere")
    assert (first.code, found(first)) == (0, [(1, "pass")])
    assert Policy.from_json(first.json["findings"][0]["policy"]).digest == policy.digest
    assert model.client.get_model_version("chest", "1").tags["xaigate.monitor"].startswith("pass")
    assert found(once()) == []
    (second,) = once("--again").json["findings"]
    assert second["verdict"]["seed"] != first.json["findings"][0]["verdict"]["seed"]


def test_the_sanity_check_is_run_again(promote, bundle, once, policy):
    others = tuple(check for check in policy.waive if check != "sanity")
    brief = replace(policy, waive=others, sanity_images=4, most_images=4, sanity_samples=40)
    # Four images settle nothing; under an override that is not confirmed on more.
    accepted = {"passed": False, "checks": [{"name": "sanity", "status": "inconclusive"}]}
    promote(bundle, policy=brief.to_json(), override="brief", verdict=accepted)
    (finding,) = once().json["findings"]
    (sanity,) = (check for check in finding["verdict"]["checks"] if check["name"] == "sanity")
    assert sanity["status"] != "waived"
    assert sanity["detail"].startswith("Likeness")


def test_a_bad_version_given_the_alias_by_hand_is_rolled_back(model, promote, bundle, contrary, once, webhook):
    promote(bundle)
    model.move_by_hand(model.add(contrary))
    model.client.set_model_version_tag("chest", "2", "xaigate.monitor", "pass")
    outcome = once()
    assert (outcome.code, found(outcome), model.alias) == (1, [(2, "fail"), (1, "pass")], 1)
    assert model.story == [("promote", 1), ("manual", 2), ("rollback", 1)]
    assert model.client.get_model_version("chest", "2").tags["xaigate.monitor"].startswith("fail")
    (message,) = webhook.messages
    assert "accuracy (fail)" in message["text"]
    assert "Rolled back to version 1" in message["text"]
    assert (once().code, len(webhook.messages)) == (0, 1)


def test_a_good_version_moved_by_hand_stays_and_can_be_returned_to(model, bundle, once, webhook):
    model.move_by_hand(model.add(bundle))
    assert found(once("chest")) == [(1, "pass")]
    model.move_by_hand(model.add())
    assert (found(once()), model.alias) == ([(2, "fail"), (1, "pass")], 1)
    assert "no model that xaigate can open" in webhook.messages[0]["text"]


@pytest.mark.parametrize("file", ["weights.safetensors", "model.onnx", "bundle.json"])
def test_a_damaged_version_moved_by_hand_is_a_failure_not_an_outage(model, promote, bundle, once, file):
    promote(bundle)
    model.move_by_hand(model.add(bundle))
    (model.files(2) / file).write_text("damaged")
    assert (once().code, model.alias) == (1, 1)


def test_with_no_version_that_passed_the_alias_stays(model, promote, contrary, once, webhook):
    promote(contrary, override="urgent", verdict={"passed": False, "checks": []})
    model.move_by_hand(model.add())
    assert (once().code, model.alias) == (1, 2)
    assert "no earlier champion" in webhook.messages[0]["text"]
    assert (once().code, len(webhook.messages)) == (1, 1)


def test_changed_bytes_are_rolled_back_even_under_an_override(model, promote, bundle, contrary, once, webhook):
    promote(bundle)
    promote(bundle, override="urgent")
    shutil.copy(contrary / "model.onnx", model.files(2))
    once()
    assert model.alias == 1
    assert "bytes are not those that were promoted" in webhook.messages[0]["text"]


def test_rolling_back_a_version_that_passed_the_gate_is_opt_in(model, promote, bundle, contrary, once, webhook):
    promote(bundle)
    promote(contrary)
    assert (once().code, model.alias, webhook.events) == (1, 2, ["fail"])
    once("--again", "monitor.rollback=failing")
    assert model.alias == 1


def test_rollbacks_can_be_switched_off(model, promote, bundle, once, webhook):
    promote(bundle)
    model.move_by_hand(model.add())
    once("monitor.rollback=never")
    assert (model.alias, webhook.events) == (2, ["fail"])


def test_an_override_is_respected_and_only_new_failures_alert(model, promote, bundle, contrary, once, webhook):
    promote(bundle)
    promote(contrary, override="urgent", verdict={"passed": False, "checks": [{"name": "accuracy", "status": "fail"}]})
    (finding,) = once("monitor.rollback=failing").json["findings"]
    assert (finding["status"], model.alias, webhook.events) == ("fail", 2, ["fail"])
    promote(contrary, override="urgent", verdict=finding["verdict"])
    outcome = once("monitor.rollback=failing")
    assert (outcome.code, found(outcome), model.alias, len(webhook.events)) == (0, [(3, "overridden")], 3, 1)


def test_a_failure_that_more_evidence_does_not_confirm_is_dropped(promote, bundle, once, webhook, monkeypatch):
    judge, images = recheck.judge, []

    def unlucky_at_first(subject, data, policy, **options):
        images.append(policy.images)
        return judge(subject, data, policy if images[1:] else replace(policy, accuracy_floor=0.99999), **options)

    monkeypatch.setattr(recheck, "judge", unlucky_at_first)
    promote(bundle)
    assert (found(once()), webhook.messages) == ([(1, "pass")], [])
    assert images[1] == 2 * images[0]


def test_champions_that_came_and_went_while_it_was_down_are_checked(model, promote, bundle, once, webhook):
    promote(bundle)
    once()
    model.move_by_hand(model.add())
    promote(bundle)
    assert (found(once()), model.alias) == ([(3, "pass"), (2, "fail")], 3)
    assert "The champion is now version 3" in webhook.messages[0]["text"]


def test_a_removed_alias_is_alerted_on_and_left_alone(model, promote, bundle, once, webhook):
    promote(bundle)
    model.client.delete_registered_model_alias("chest", "champion")
    assert (once().code, model.alias) == (1, None)
    assert "There is no champion" in webhook.messages[0]["text"]


def test_another_projects_champion_is_left_alone(model, once):
    model.move_by_hand(model.add())
    assert (once().json["champions"], model.story) == ([], [])
