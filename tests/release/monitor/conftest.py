import pytest

from tests.release.monitor.props import listening, write_contrary
from tests.release.registered import Registered, empty_store
from xaigate.release.gate.policy import load_policy

# The gate's own tests cover these; without them a check takes a moment.
DEAR_CHECKS = ["sanity", "faithfulness", "localisation", "organ_hidden", "lesion_hidden"]


@pytest.fixture(scope="session")
def contrary(bundle, tmp_path_factory):
    return write_contrary(bundle, tmp_path_factory.mktemp("contrary") / "bundle")


@pytest.fixture
def webhook(monkeypatch):
    with listening() as webhook:
        monkeypatch.setenv("XAIGATE_WEBHOOK_URL", webhook.url)
        yield webhook


@pytest.fixture
def policy():
    return load_policy({"gate.waive": DEAR_CHECKS})[0]


@pytest.fixture
def promote(model, policy, phantoms):
    """Enters a bundle in the ledger as `xaigate promote` does, without running the gate."""

    def promote(bundle, **evidence):
        model.promote(model.add(bundle), **{"policy": policy.to_json(), "data_digest": phantoms.digest} | evidence)

    return promote


@pytest.fixture
def model(project, tmp_path_factory):
    return Registered(empty_store(project, tmp_path_factory), "chest", project)


@pytest.fixture
def once(cli, webhook, small_settings):
    """Each call is a new monitor, as after a restart."""
    settings = [f"workspace={small_settings.workspace}", "device=cpu", f"gate.waive=[{','.join(DEAR_CHECKS)}]"]
    return lambda *words: cli("monitor", "--once", "--json", *settings, *words)
