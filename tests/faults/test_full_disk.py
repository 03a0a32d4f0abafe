import errno
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from tests.faults.studies import finished_folders, record, results, run, statuses
from xaigate.errors import BadInput, DiskFull, disk_errors
from xaigate.training.checkpoint import Checkpoint

KB = 1024


def assert_says_so(attempt):
    assert (attempt.code, "Traceback" in attempt.said) == (3, False), attempt.said
    assert attempt.said.splitlines()[-1].startswith("Error: There is no room to write"), attempt.said


@pytest.fixture
def small_disk(fresh):
    """The process in whose mount namespace `fresh` is a disk of 8 MB, and the way to that disk from outside."""
    script = 'cd "$0" && mount -t tmpfs -o size=8m tmpfs "$0" && cp tiny.yaml "$0" && echo mounted && exec cat'
    if not shutil.which("unshare"):
        pytest.skip("no unshare on the PATH")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "--map-root-user", "--mount", "sh", "-c", script, fresh], **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("mount namespaces are not permitted")
        yield holder.pid, Path(f"/proc/{holder.pid}/root{fresh}")


@pytest.mark.slow
def test_a_study_on_a_disk_that_is_cleared_little_by_little(fresh, small_disk, undisturbed, tmp_path):
    holder, disk = small_disk
    kept, said = {}, []
    for room in (0, *range(1144 * KB, 1900 * KB, 72 * KB), *range(1900 * KB, 4000 * KB, 144 * KB)):
        (disk / "ballast").write_bytes(bytes(8188 * KB - room))
        attempt = run(fresh, mounts_of=holder)
        assert kept.items() <= finished_folders(disk).items()
        kept = finished_folders(disk)
        if attempt.code == 0:
            break
        assert_says_so(attempt)
        assert not list(disk.rglob("*.partial"))
        said.append(attempt.said.splitlines()[-1])
    assert attempt.code == 0, said
    for place in (".mlflow.db.", "outputs/prepare", "outputs/(train|unfinished)", "outputs/compare", "mlruns|MLflow"):
        assert re.search(place, "\n".join(said)), "\n".join(said)
    ended = shutil.copytree(disk, tmp_path / "ended")
    assert results(ended) == results(undisturbed)
    assert record(ended) == record(undisturbed)
    assert "RUNNING" not in statuses(ended)


@pytest.mark.slow
def test_a_limit_on_the_size_of_files(fresh, undisturbed):
    assert_says_so(run(fresh, "prepare", "data.size=32", "data.phantoms.count=60", largest_file=50 * KB))
    assert not finished_folders(fresh)
    assert run(fresh, largest_file=500 * KB).code == 3  # too little for the store
    assert not (fresh / "mlflow.db").exists()
    wide = run(fresh, "run", "tiny.yaml", "models.tiny.hidden=[20000]", largest_file=2000 * KB)
    assert_says_so(wide)
    assert "checkpoint" in wide.said
    assert run(fresh).code == 0
    assert record(fresh) == record(undisturbed)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
@pytest.mark.parametrize("library", ["numpy", "pandas", "pillow", "torch"])
def test_each_librarys_way_of_saying_it_is_understood(library):
    values = np.random.default_rng(0).integers(0, 256, (300, 300), np.uint8)
    write = {
        "numpy": lambda file: np.savez_compressed(file, values),
        "pandas": pd.DataFrame({"values": values.ravel()}).to_parquet,
        "pillow": lambda file: Image.fromarray(values).save(file, "PNG"),
        "torch": lambda file: torch.save(torch.tensor(values), file),
    }[library]
    with pytest.raises(DiskFull, match="No space left"), disk_errors(), Path("/dev/full").open("wb", 0) as full:
        write(full)


@pytest.mark.parametrize("error", [OSError(errno.EIO, "Input/output error"), BadInput("No class 'File too large'.")])
def test_other_errors_pass_unchanged(error):
    with pytest.raises(type(error)) as raised, disk_errors():
        raise error
    assert raised.value is error


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_checkpoint_that_was_cut_short_is_not_resumed(tmp_path, capsys, share):
    network, path = torch.nn.Linear(2, 2), tmp_path / "checkpoint.pt"
    optimiser = torch.optim.Adam(network.parameters())
    Checkpoint(kept_epoch=3).save(path, network, optimiser)
    assert Checkpoint.resume(path, network, optimiser).kept_epoch == 3
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert Checkpoint.resume(path, network, optimiser) == Checkpoint()
    assert "damaged" in capsys.readouterr().err
