"""One whole study on files named after patients, from the raw files to a champion and a DVC push."""

import base64
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image, PngImagePlugin

from tests.faults.decoding import search
from tests.faults.network import ISOLATED, beyond_loopback, destinations, watched
from tests.faults.studies import STUDY, statuses
from tests.shell import REPOSITORY, users_environment
from xaigate.data.phantoms import draw_phantom
from xaigate.data.settings import PhantomSettings

SECRET = "quillon|zarbeck|vexmoor"  # in file names, in patient ids, in headers
COMMANDS = """
git init -q
xaigate dvc study.yaml
dvc remote add -d store ../remote
dvc repro
dvc push --run-cache
mlflow run . -P study=study.yaml
xaigate promote models:/study/1 gate.waive=[sanity,faithfulness,localisation] --override why
xaigate explain models:/study@champion ../raw/quillon-0.dcm explainer.samples=30
"""
# A listener of the test's own is reached by a grandchild through the C library, and asked for a name.
PROOF = """
import socket, subprocess, sys
with socket.create_server(("127.0.0.1", 4321)) as listener, socket.socket(type=socket.SOCK_DGRAM) as resolver:
    resolver.bind(("127.0.0.1", 53))
    subprocess.run(["sh", "-c", "bash -c 'echo hello > /dev/tcp/127.0.0.1/4321'; getent hosts proof.test"])
    assert listener.accept()[0].recv(5) == b"hello" and b"proof" in resolver.recv(512)
"""


@pytest.fixture(scope="module")
def observer():
    if not all(map(shutil.which, ("strace", "unshare"))):
        pytest.skip("needs strace and unshare")
    if subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("network namespaces are not permitted")


def write_raw_files(raw):
    """DICOM and PNG files with masks, a table, a duplicate and a damaged file."""
    rows = []
    for index in range(60):
        phantom, patient = draw_phantom(index, PhantomSettings(), 48, 0), f"ZARBECK{index // 2}"
        name, mask = f"quillon-{index}.{'png' if index % 2 else 'dcm'}", f"quillon-{index}_mask.png"
        if index % 2:
            (notes := PngImagePlugin.PngInfo()).add_text("Author", "Vexmoor")
            Image.fromarray(phantom.image).save(raw / name, pnginfo=notes)
        else:
            scan = pydicom.Dataset()
            scan.PatientID, scan.PatientName = patient, "Vexmoor^Test"
            scan.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
            scan.set_pixel_data(phantom.image, "MONOCHROME2", 8)
            scan.save_as(raw / name, enforce_file_format=True)
        Image.fromarray(phantom.lesion).save(raw / mask)
        rows.append({"file": name, "label": phantom.label, "patient": patient, "mask": mask, "site": index % 3})
    shutil.copy(raw / name, raw / "quillon-copy.png")
    (raw / "quillon-damaged.png").write_bytes((raw / name).read_bytes()[:200])
    rows += [rows[-1] | {"file": f"quillon-{odd}.png"} for odd in ("copy", "damaged")]
    pd.DataFrame(rows).to_csv(raw / "labels.csv", index=False)


@pytest.fixture(scope="module")
def after(tmp_path_factory, observer):
    top = tmp_path_factory.mktemp("private")
    raw, project = top / "raw", top / "project"
    for folder in (raw, project / ".dvc"):
        folder.mkdir(parents=True)
    write_raw_files(raw)
    for name in (".gitignore", ".dvc/config", ".dvc/.gitignore", "MLproject", "python_env.yaml"):
        shutil.copy(REPOSITORY / name, project / name)
    study = STUDY.replace("speck", "test_resnet").replace("tracking.images: false", "")
    study = study.replace("data.phantoms.count: 60", f"data.root: {raw}\ndata.subgroups: [site]\ndata.unreadable: skip")
    (project / "study.yaml").write_text(study.replace("sanity.images: 0", "sanity: {images: 2, samples: 30}"))
    # A new user's shell: libraries keep quiet under pytest and CI, and this process has xaigate's switches set.
    environment = {key: value for key, value in users_environment().items() if key in ("PATH", "PYTHONPATH")}
    environment |= {"HOME": str(top), "OMP_NUM_THREADS": "1"}
    command = watched(top / "trace", "sh", "-efc", COMMANDS)
    done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert set(statuses(project)) == {"FINISHED"}
    return top


def test_the_observer_sees_connections_and_name_lookups(observer, tmp_path):
    subprocess.run(watched(tmp_path / "trace", sys.executable, "-c", PROOF), check=True, timeout=60)
    assert destinations(tmp_path / "trace") == {("127.0.0.1", 4321), ("127.0.0.1", 53)}
    assert beyond_loopback(destinations(tmp_path / "trace")) == {("127.0.0.1", 53)}


def test_the_observer_reads_other_addresses_in_a_trace(tmp_path):
    (trace := tmp_path / "trace").write_text(
        '7 connect(3, {sa_family=AF_INET, sin_port=htons(443), sin_addr=inet_addr("192.0.2.1")}, 16) = -1\n'
        '7 connect(3, {sin6_port=htons(80), sin6_flowinfo=htonl(0), inet_pton(AF_INET6, "2001:db8::1", &sin6_addr)}'
    )
    assert beyond_loopback(destinations(trace)) == {("192.0.2.1", 443), ("2001:db8::1", 80)}


def test_the_search_sees_through_each_format(tmp_path):
    names = [f"scan of Quillon number {number}" for number in range(50)]
    pd.DataFrame({"name": names}).to_parquet(tmp_path / "table", compression="gzip", write_statistics=False)
    np.savez_compressed(tmp_path / "arrays.npz", names=names)
    (notes := PngImagePlugin.PngInfo()).add_text("Author", names[0], zip=True)
    Image.new("L", (4, 4)).save(tmp_path / "picture.png", pnginfo=notes)
    embedded = base64.b64encode((tmp_path / "picture.png").read_bytes()).decode()
    (tmp_path / "embedded.html").write_text(f'<img src="data:image/png;base64,{embedded}">')
    (tmp_path / "escaped.html").write_text("<p>&#81;uillon")
    assert not [file for file in tmp_path.iterdir() if b"Quillon" in file.read_bytes()]
    with closing(sqlite3.connect(tmp_path / "store")) as store, store:
        store.execute("CREATE TABLE tags AS SELECT ?", names[:1])
    assert search(SECRET, tmp_path)[0] == set(tmp_path.iterdir())


@pytest.mark.slow
def test_a_whole_study_opens_no_connection_beyond_loopback(after):
    assert beyond_loopback(destinations(after / "trace")) == set(), (after / "trace").read_text()


@pytest.mark.slow
def test_no_file_name_and_no_patient_id_reaches_mlflow_or_the_dvc_remote(after):
    project = after / "project"
    assert all(search(part, project / "outputs/sources")[0] for part in ("quillon", "zarbeck"))  # the local table
    in_mlflow, kinds = search(SECRET, project / "mlflow.db", project / "mlruns")
    assert (in_mlflow, kinds >= {"sqlite", "parquet", "zip", "html", "png"}) == (set(), True)
    on_remote, kinds = search(SECRET, after / "remote", project / "dvc.lock")
    assert (on_remote, kinds >= {"parquet", "zip", "npy", "html", "png"}) == (set(), True)
