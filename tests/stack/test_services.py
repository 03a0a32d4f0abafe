import psutil
import pytest
import requests
from mlflow.server.auth.client import AuthServiceClient

from tests.ports import LOOPBACK
from tests.stack.promoters import versions_of
from xaigate.errors import ServiceFailed


def test_everything_listens_on_loopback_only(stack):
    for service in stack.services:
        sockets = [found for member in service.family for found in member.net_connections()]
        assert {found.laddr.ip for found in sockets if found.status == psutil.CONN_LISTEN} == {LOOPBACK}


def test_strangers_are_turned_away(stack):
    models = f"{stack.mlflow_url}/api/2.0/mlflow/registered-models/search"
    assert requests.get(models, timeout=60).status_code == 401
    assert requests.get(models, auth=("admin", stack.passwords["admin"]), timeout=60).status_code == 200
    assert requests.get(f"{stack.storage_url}/mlflow", timeout=60).status_code == 403


def test_setting_up_again_changes_nothing(stack):
    stack.set_up()
    auth = AuthServiceClient(stack.mlflow_url)
    assert not auth.get_user("monitor").is_admin
    assert [role.name for role in auth.list_user_roles("monitor")].count("releaser") == 1


def test_a_reader_sees_the_ledger_and_cannot_add_to_it(stack, client, monkeypatch, tmp_path):
    model = versions_of(client, "guarded", 2, tmp_path)
    model.promote(1)
    AuthServiceClient(stack.mlflow_url).create_user("reader", stack.passwords["monitor"])
    with monkeypatch.context() as as_reader:
        as_reader.setenv("MLFLOW_TRACKING_USERNAME", "reader")
        as_reader.setenv("MLFLOW_TRACKING_PASSWORD", stack.passwords["monitor"])
        assert model.ledger.champion().version.number == 1
        with pytest.raises(ServiceFailed, match="403"):
            model.promote(2)
    model.ledger.reconcile()
    assert (model.story, model.alias) == ([("promote", 1)], 1)
