"""train → promote → monitor against the servers. The monitor runs elsewhere and gets its data from the DVC remote."""

import json
import shutil
import subprocess
from pathlib import Path

import boto3
import requests

from tests.conftest import SMALL
from tests.ports import LOOPBACK
from tests.release.monitor.props import listening, write_contrary
from tests.stack.services import PATIENCE, Service, wait_for
from xaigate.models.bundle import Bundle
from xaigate.release.ledger import Ledger
from xaigate.release.ledger_findings import read_findings
from xaigate.tracking.registry import log_bundle, register
from xaigate.tracking.runs import Run

NAME = "phantoms"
SETTINGS = [f"{key}={value}" for key, value in SMALL.items()]
# The servers are on trial here, not the gate. So the policy is one that twelve validation patients clear with any
# seed: with so few, chance can upset the two checks that are waived.
POLICY = [
    "gate.accuracy_floor=0.55",
    "gate.sensitivity_floor=0.4",
    "gate.waive=[sanity,organ_hidden]",
    "gate.explainer.samples=300",
]


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=2 * PATIENCE, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def publish_data(project, elsewhere):
    run(project, "dvc", "init", "--no-scm")
    (project / ".dvc/config").write_text(
        "[core]\nno_scm = true\nanalytics = false\ncheck_update = false\nremote = stack\n"
        "['remote \"stack\"']\nurl = s3://dvc\n"
    )
    run(project, "xaigate", "dvc", "quickstart", *SETTINGS)
    run(project, "dvc", "repro", "prepare")
    run(project, "dvc", "push", "prepare")
    (elsewhere / ".dvc").mkdir()
    for name in ("dvc.yaml", "dvc.lock", ".dvc/config"):
        shutil.copy(project / name, elsewhere / name)


def give_alias_to_a_bad_version(client, trained, folder):
    bad = Run(client, client.create_run("0").info.run_id)
    log_bundle(bad, Bundle.open(write_contrary(Path(trained["bundle"]), folder / "contrary")))
    client.set_registered_model_alias(NAME, "champion", str(register(client, NAME, bad.id).number))


def test_from_training_to_rollback(stack, client, tmp_path_factory):
    project, elsewhere = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("elsewhere")
    publish_data(project, elsewhere)
    trained = json.loads(run(project, "xaigate", "train", *SETTINGS, "--json"))
    assert json.loads(run(project, "xaigate", "promote", trained["model"], *POLICY, "device=cpu", "--json"))["promoted"]
    stored = boto3.client("s3").list_objects_v2(Bucket="mlflow")["Contents"]
    assert any(file["Key"].endswith("model.onnx") for file in stored)

    ledger = Ledger(client, NAME)
    options = ["device=cpu", "monitor.poll=1", "monitor.patience=1", "monitor.schedule=null"]
    options += ["gate.waive=[sanity,faithfulness,localisation]"]  # the bad version fails without the slow checks
    with listening() as webhook:
        monitor = Service(
            stack.folder / "monitor.log",
            ["xaigate", "monitor", NAME, *options, f"monitor.port={stack.metrics_port}"],
            cwd=elsewhere,
            env=stack.as_user("monitor")
            | {"XAIGATE_WEBHOOK_URL": webhook.url, "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "TMPDIR": str(elsewhere)},
        )
        stack.services.append(monitor.start())

        def until(condition, what):
            return wait_for(condition, what, monitor)

        (first,) = until(lambda: read_findings(ledger), "the first check")
        assert first.status == "pass", monitor.tail
        assert {check["name"]: check["status"] for check in first.verdict["checks"]}["localisation"] == "pass"

        stack.database.kill()
        until(lambda: webhook.events, "the outage is alerted on")
        stack.start_database()
        until(lambda: webhook.events.count("recovered") == webhook.events.count("outage"), "the recovery")
        assert len(ledger.reconcile()) == 1

        give_alias_to_a_bad_version(client, trained, project)
        until(lambda: f"Checking models:/{NAME}/2" in monitor.log.read_text(), "the move is seen")
        monitor.kill()
        killed_at = len(monitor.log.read_text())
        monitor.start()
        until(lambda: f"Checking models:/{NAME}/1" in monitor.log.read_text()[killed_at:], "the old champion is back")

        story = [(entry.action, entry.version.number, entry.actor.partition("@")[0]) for entry in ledger.entries()]
        assert story == [("promote", 1, "admin"), ("manual", 2, "unknown"), ("rollback", 1, "monitor")]
        assert int(client.get_model_version_by_alias(NAME, "champion").version) == 1
        assert [found.status for found in read_findings(ledger) if found.version == 2] == ["fail"]
        alerts = {message["xaigate"]["id"]: message for message in webhook.messages if "id" in message["xaigate"]}
        assert ["Rolled back to version 1" in alert["text"] for alert in alerts.values()] == [True]

        metrics = requests.get(f"http://{LOOPBACK}:{stack.metrics_port}/metrics", timeout=60).text
        assert f'xaigate_champion_version{{model="{NAME}"}} 1.0' in metrics
        monitor.process.terminate()
        assert monitor.process.wait(PATIENCE) == 0
        stack.services.remove(monitor)

    written = "".join([*(log.read_text() for log in stack.folder.glob("*.log")), str(ledger.entries())])
    assert not [secret for secret in (*stack.passwords.values(), webhook.url) if secret in written]
