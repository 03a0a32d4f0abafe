"""The monitor when things around it fail, itself included."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from prometheus_client import CollectorRegistry, generate_latest

from tests.release.registered import Killed, Meddled, Registered
from xaigate.config.files import SHIPPED
from xaigate.data.store import PIXELS
from xaigate.release.ledger import Ledger
from xaigate.release.ledger_findings import Finding, read_findings, record_finding
from xaigate.release.monitor.alerts import Alerts
from xaigate.release.monitor.prometheus import MonitorCollector
from xaigate.release.monitor.service import Monitor
from xaigate.release.monitor.settings import MonitorSettings
from xaigate.release.monitor.watch import Watch


@pytest.fixture
def monitor(small_settings, policy, webhook):
    return Monitor([], MonitorSettings(patience=2), small_settings, policy, Alerts(webhook.url))


def test_files_out_of_reach_alert_once_and_move_nothing(model, promote, bundle, monitor, webhook):
    promote(bundle)
    model.move_by_hand(model.add(bundle))
    away = model.files(2).rename(model.folder / "away")
    monitor.poll()
    assert webhook.events == []
    monitor.poll()
    monitor.poll()
    assert (webhook.events, read_findings(model.ledger)) == (["outage"], [])
    away.rename(model.files(2))
    assert [finding.status for _, finding in monitor.poll()] == ["pass"]
    assert (webhook.events, model.alias) == (["outage", "recovered"], 2)


def test_missing_or_damaged_data_is_an_outage_not_a_failure(model, promote, bundle, phantoms, once, webhook):
    promote(bundle)
    model.move_by_hand(model.add(bundle))
    assert once("workspace=here").code == 3
    copy = shutil.copytree(phantoms.folder, model.folder / "here/prepare/copy")
    np.save(copy / PIXELS, np.load(copy / PIXELS) // 2)
    outcome = once("workspace=here")
    assert (outcome.code, model.alias, webhook.events) == (3, 2, ["outage", "outage"])
    assert "copy of the data is unsound" in outcome.err


def test_a_lost_gpu_is_an_outage_not_a_failure(model, promote, bundle, once, webhook, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    promote(bundle)
    model.move_by_hand(model.add(bundle))
    assert (once("device=cuda").code, model.alias, webhook.events) == (3, 2, ["outage"])


def test_one_unreadable_ledger_does_not_hide_the_others(model, promote, bundle, once):
    other = Registered(model.client, "abdomen", model.folder / "other")
    other.promote(other.add())
    model.client.set_prompt_tag(model.client.search_prompts()[0].name, "part.00000000", "{")
    promote(bundle)
    outcome = once()
    assert (list(outcome.json["problems"]), outcome.json["champions"][0]["status"]) == (["abdomen"], "pass")


def test_a_dead_webhook_delays_only_the_alert(model, promote, bundle, once, webhook):
    promote(bundle)
    model.move_by_hand(model.add())
    webhook.answer = 500
    outcome = once()
    assert (outcome.code, model.alias) == (3, 1)
    assert "s3cret" not in outcome.err + outcome.out
    webhook.answer = 200
    assert once().json["findings"] == []
    once()
    (message,) = webhook.messages
    assert "Rolled back to version 1" in message["text"]


@pytest.mark.parametrize("claim", [1, 2, 3, 4], ids=["move", "finding", "rollback", "handled"])
def test_after_a_kill_nothing_is_missed_or_done_twice(model, promote, bundle, monitor, webhook, claim):
    class KilledAfterClaim(Meddled):
        claims = 0

        def create_prompt(self, *record):
            self.client.create_prompt(*record)
            self.claims += 1
            if self.claims == claim:
                raise Killed

    promote(bundle)
    model.move_by_hand(model.add())
    doomed = Ledger(KilledAfterClaim(model.client, None), "chest")
    with pytest.raises(Killed):
        list(Watch(doomed, monitor.monitor, monitor.settings, monitor.policy, monitor.alerts).poll())
    monitor.poll()
    assert (model.story, model.alias) == ([("promote", 1), ("manual", 2), ("rollback", 1)], 1)
    assert [(found.version, found.status) for found in read_findings(model.ledger)] == [(2, "fail"), (1, "pass")]
    assert webhook.events == ["fail"]


def test_scheduled_checks_that_were_missed_are_made_up_once(model, promote, bundle, monitor):
    promote(bundle)
    record_finding(model.ledger, Finding(1, 1, 1, "pass", time="2020-01-01T00:00:00+00:00"))
    assert replace(monitor, monitor=MonitorSettings(schedule=None), watches={}).poll() == []
    monitor.monitor = MonitorSettings(schedule="0 0 29 2 *")
    assert [(finding.number, finding.status) for _, finding in monitor.poll()] == [(2, "pass")]
    assert monitor.poll() == []


def test_metrics_tell_the_story_and_cover_the_rules_and_dashboard(model, promote, bundle, monitor):
    promote(bundle)
    model.move_by_hand(model.add())
    monitor.poll()
    restarted = replace(monitor, watches={})
    assert restarted.poll() == []
    metrics = CollectorRegistry()
    metrics.register(MonitorCollector(restarted))
    assert metrics.get_sample_value("xaigate_champion_version", {"model": "chest"}) == 1
    assert metrics.get_sample_value("xaigate_champion_status", {"model": "chest", "status": "pass"}) == 1
    assert metrics.get_sample_value("xaigate_ledger_entries", {"model": "chest", "action": "rollback"}) == 1
    assert metrics.get_sample_value("xaigate_check_limit", {"model": "chest", "check": "accuracy"}) == 0.7
    dashboard = json.dumps(json.loads((SHIPPED / "monitoring/dashboard.json").read_text()))
    used = set(re.findall(r"xaigate_\w+", (SHIPPED / "monitoring/rules.yml").read_text() + dashboard))
    assert used == set(re.findall(r"^xaigate_\w+", generate_latest(metrics).decode(), re.MULTILINE))


def test_an_alert_holds_neither_markup_nor_passwords(webhook, capsys):
    Alerts(webhook.url).send("<!channel> & https://admin:hunter2@mlflow/api failed")
    assert webhook.messages[0]["text"] == "&lt;!channel&gt; &amp; https://mlflow/api failed"
    assert "hunter2" not in capsys.readouterr().err
