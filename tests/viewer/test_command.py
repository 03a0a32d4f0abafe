import datetime
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
import requests

from tests.shell import users_environment
from tests.viewer.discs import disc, saved
from xaigate.errors import BadInput
from xaigate.tracking.store import connect
from xaigate.viewer import site
from xaigate.viewer.address import Address
from xaigate.viewer.readers.store import Store
from xaigate.viewer.workbench import default_source


@pytest.fixture
def view(cli, monkeypatch):
    """The command up to the point where it would serve."""
    monkeypatch.setattr(site, "serve", lambda *_: None)
    return lambda *words: cli("view", "--port", 0, *words)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["a", "b"], "one model"),
        (["nowhere"], "There is no model"),
        (["readers.questions=3"], "go with --readers"),
        (["--readers", "a.db", "readers.question=3"], "Did you mean 'readers.questions'"),
        (["--readers", "a.db", "readers.wrong=11"], "from 1 to 10"),
        (["--readers", "a.db", "readers.consent=none.txt"], "plain text file"),
        (["--readers", "missing/a.db"], "not a folder"),
        (["--allow-host", "https://a.test"], "host name alone"),
        (["--certificate", "none.pem"], "PEM"),
    ],
)
def test_bad_words_are_refused(view, words, cause):
    refused = view(*words)
    assert refused.code == 2 and cause in refused.err


def test_a_port_in_use_is_refused(cli):
    with site.listen(Address(port=0)) as taken:
        assert "Choose another --port" in cli("view", "--port", taken.getsockname()[1]).err


def test_a_questionnaire_is_made_once_and_never_changed(view, world, project):
    (project / "consent.txt").write_bytes("\ufeffJ'accepte <b>ceci</b>.\r\nMerci".encode())
    own = [world.bundle, f"workspace={world.workspace}", "explainer.samples=100", "--readers", "a.db"]
    assert view(*own, "readers.questions=1", "readers.consent=consent.txt", "readers.names={=1+1: green}").code == 0
    assert Store(project / "a.db").questionnaire.consent == "J'accepte <b>ceci</b>.\nMerci"
    before = (project / "a.db").read_bytes()
    assert view("--readers", "a.db").code == view(*own, "readers.questions=1").code == 0
    assert "another readers.questions" in view(*own, "readers.questions=2").err
    assert (project / "a.db").read_bytes() == before


def test_with_no_model_it_takes_a_champion_then_the_newest_classifier_or_its_studys_best(project):
    client = connect()

    def register(name, study, classifier=True):
        experiment = client.get_experiment_by_name(study)
        tags = {"xaigate.bundle": "digest"} if classifier else {}
        run = client.create_run(experiment.experiment_id if experiment else client.create_experiment(study), tags=tags)
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        client.create_model_version(name, run.info.artifact_uri, run.info.run_id)

    with pytest.raises(BadInput, match="xaigate run"):
        default_source()
    for name, classifier in (("old", True), ("scans", True), ("scans", True), ("autoencoder", False)):
        register(name, "study", classifier)
    assert default_source() == "models:/scans/2"
    client.set_registered_model_alias("scans", "candidate", "1")
    assert default_source() == "models:/scans/1"
    register("scans", "alone")
    assert default_source() == "models:/scans/3"
    client.set_registered_model_alias("old", "champion", "1")
    assert default_source() == "models:/old/1"


@contextmanager
def viewing(folder, *words):
    command = [sys.executable, "-m", "xaigate", "view", "--port", "0", "--no-browser", *map(str, words)]
    with subprocess.Popen(command, cwd=folder, env=users_environment(), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


@pytest.mark.slow
def test_it_serves_on_loopback_until_interrupted(world, tmp_path):
    with viewing(tmp_path, world.bundle, f"workspace={world.workspace}") as link:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", link)
        assert requests.get(f"{link}api/model").json()["explainer"] == "abele"
        assert requests.post(f"{link}api/uploads", saved(disc(1)[0])).json()["prediction"]["predicted"] == "=1+1"


@pytest.mark.slow
def test_a_shared_study_has_https_and_a_token_that_outlives_a_restart(questionnaire, tmp_path):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = certificate.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    (pem := tmp_path / "site.pem").write_bytes(
        certificate.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        + key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    token = Store.create(tmp_path / "a.db", questionnaire).token
    with viewing(tmp_path, "--readers", "a.db", "--allow-host", "study.test", "--certificate", pem) as link:
        assert link.startswith("https://127.0.0.1:") and link.endswith(f"/#token={token}")
        study = link.partition("#")[0].replace("127.0.0.1", "localhost") + "api/study"
        assert requests.get(study, verify=pem).status_code == 401
        assert requests.get(study, verify=pem, headers={"Authorization": f"Bearer {token}"}).json()["questions"] == 3
