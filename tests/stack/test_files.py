"""What cannot be run without a container engine is at least read by its own tools."""

import json
import os
import shutil
import subprocess

import pytest

from tests.ports import LOOPBACK
from tests.stack.services import TOP


def tool(*command):
    return subprocess.run(command, cwd=TOP, capture_output=True, text=True, check=False)


def compose_config(secrets):
    files = ("--file=infra/compose.yaml", "--file=infra/compose.gpu.yaml")
    return tool("docker-compose", *files, f"--env-file={secrets}", "config", "--format=json")


@pytest.fixture
def secrets(tmp_path):
    subprocess.run([shutil.copy(TOP / "infra/write_secrets.sh", tmp_path)], check=True)
    return tmp_path / ".env"


def test_compose_publishes_on_loopback_and_mounts_files_that_exist(secrets):
    config = compose_config(secrets)
    assert config.returncode == 0, config.stderr
    services = json.loads(config.stdout)["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {LOOPBACK}
    mounts = [mount for service in services for mount in service.get("volumes", []) if mount["type"] == "bind"]
    assert mounts
    assert all((TOP / mount["source"]).exists() for mount in mounts)


def test_compose_has_no_default_password(secrets):
    lines = secrets.read_text().splitlines()
    for line in [line for line in lines if "PASSWORD=" in line or "KEY=" in line]:
        name = line.partition("=")[0]
        secrets.write_text("\n".join(other for other in lines if other != line))
        assert name in os.environ or f"required variable {name}" in compose_config(secrets).stderr


def test_secrets_are_private_and_never_overwritten(secrets):
    written = secrets.read_text()
    assert tool(secrets.parent / "write_secrets.sh").returncode == 1
    assert (secrets.read_text(), secrets.stat().st_mode & 0o077) == (written, 0)


def test_the_workflows_are_valid():
    linted = tool("actionlint", *TOP.glob(".github/workflows/*.yml"))
    assert linted.returncode == 0, linted.stdout + linted.stderr


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed, and there is no apt to fetch it")
@pytest.mark.parametrize("words", ["check config monitoring/prometheus.yml", "test rules monitoring/rules_test.yml"])
def test_the_alert_rules(words):
    checked = tool("promtool", *words.split())
    assert checked.returncode == 0, checked.stdout + checked.stderr
