from datetime import UTC, datetime

import pytest

from xaigate.config.files import SHIPPED, read_mapping
from xaigate.release.monitor.settings import SCHEDULE_FILE, MonitorSettings, load_monitor


def test_the_shipped_schedule_lists_the_defaults():
    assert read_mapping(SHIPPED / SCHEDULE_FILE) == vars(MonitorSettings())


def test_overrides_lie_over_the_projects_schedule(project):
    SCHEDULE_FILE.parent.mkdir()
    SCHEDULE_FILE.write_text("poll: 5\npatience: 9")
    assert load_monitor({"monitor.poll": "7", "seed": "1"}) == (MonitorSettings(poll=7, patience=9), {"seed": "1"})


def test_a_check_on_the_stroke_counts_for_that_stroke():
    sunday = datetime(2024, 6, 2, 3, tzinfo=UTC)
    assert MonitorSettings(schedule="0 3 * * sun").next_check(sunday) == datetime(2024, 6, 9, 3, tzinfo=UTC)


@pytest.mark.parametrize(
    ("word", "complaint"),
    [
        ("monitor.pol=5", "Did you mean 'monitor.poll'"),
        ("monitor.poll=0", "above 0"),
        ("monitor.poll=nan", "above 0"),
        ("monitor.schedule=daily", "not a cron line"),
        ("monitor.schedule=0 3 * * 0", "must name weekdays"),
        ("monitor.schedule=0 3 1 * mon", "not both"),
        ("monitor.schedule=0 3 31 2 *", "never comes round"),
        ("monitor.rollback=always", "'never', 'bypassed' or 'failing'"),
        ("chets", "Did you mean 'chest'"),
    ],
)
def test_bad_input_is_refused_before_any_work(model, cli, webhook, word, complaint):
    outcome = cli("monitor", "--once", word)
    assert (outcome.code, webhook.messages) == (2, [])
    assert complaint in outcome.err


def test_a_bad_webhook_is_refused_without_being_shown(cli, monkeypatch):
    monkeypatch.setenv("XAIGATE_WEBHOOK_URL", "hooks.example/s3cret")
    outcome = cli("monitor", "--once")
    assert (outcome.code, "s3cret" in outcome.err) == (2, False)
