import ipaddress
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import xaigate
from tests.cluster.studies import CELLS, IMAGES, ON_RAY, Project, assert_same_scores, nodes
from xaigate.machine import cores

pytestmark = pytest.mark.slow
ONE_CELL = ("aug=none", "explainer=refined_lime", "sanity.images=0")


@pytest.fixture
def top():
    with tempfile.TemporaryDirectory(prefix="xg") as folder:  # short, for Ray's sockets
        yield Path(folder)


def watch(driver):
    """Until it ends: the names of its processes, those still alive, and both ends of all their sockets."""
    family, addresses = {}, set()
    while driver.poll() is None:
        with suppress(psutil.Error):
            for process in (parent := psutil.Process(driver.pid), *parent.children(recursive=True)):
                family[process] = " ".join(process.cmdline())
                addresses |= {end.ip for each in process.net_connections() for end in (each.laddr, each.raddr) if end}
        time.sleep(0.5)
    return family, {ipaddress.ip_address(address.removeprefix("::ffff:")) for address in addresses}


def test_a_ray_of_its_own_gives_a_local_runs_scores_within_its_share_and_on_loopback(top):
    (local := Project.make(top, "local")).run()
    local.witnessed()
    project = Project.make(top, "spread")
    with project.start(*ON_RAY, "ray.cpus=1", MLFLOW_TRACKING_URI=f"sqlite:///{top}/mlflow.db") as driver:
        family, addresses = watch(driver)
    assert driver.returncode == 0, project.said
    assert_same_scores(project.scores, local.scores)
    assert project.result["summary"] == local.result["summary"]

    seen = project.witnessed()
    assert len(seen) == IMAGES * CELLS and seen["pid"].nunique() <= cores() and not seen["mlflow"].any()
    assert all(pools == [1, 1, 1, 1] for pools in seen["pools"]) and set(seen["torch"]) == {2}
    assert any("gcs_server" in line for line in family.values())
    assert not any("dashboard/dashboard.py" in line for line in family.values())
    assert addresses and all(address.is_loopback for address in addresses)
    _, alive = psutil.wait_procs(list(family), timeout=30)
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


def test_a_cell_that_fails_or_kills_its_worker_takes_only_its_dependants(top):
    project = Project.make(top, "faulty")
    augs = "augs={none: {}, raising: {use: witness.Faulty}, fatal: {use: witness.Faulty, fatal: true}}"
    project.run(*ON_RAY, augs, *ONE_CELL[1:], "ray.retries=1", f"ray.store={top}/store", code=1)
    failures = project.result["failures"]
    assert set(failures) == {"train/tiny-raising-0-0", "train/tiny-fatal-0-0"}
    assert failures["train/tiny-raising-0-0"] == "ZeroDivisionError('planted')"
    assert "lost 2 times" in failures["train/tiny-fatal-0-0"]
    assert len(project.witnessed()) == IMAGES


def test_a_worker_with_other_code_and_libraries_is_refused(top):
    project = Project.make(top, "refused")
    other = shutil.copytree(Path(xaigate.__file__).parent, top / "other/xaigate")
    with (other / "metrics/overlap.py").open("a") as source:
        source.write("# changed\n")
    (top / "other/timm-0.1.dist-info").mkdir()
    (top / "other/timm-0.1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: timm\nVersion: 0.1\n")
    with nodes(top, {"head": {"PYTHONPATH": str(top / "other")}}) as (address, _):
        project.run(*ON_RAY, *ONE_CELL, f"ray.address={address}", f"ray.store={top}/store", code=2)
    assert "is refused: xaigate's code is" in project.said and "timm is 0.1 there" in project.said
    assert not list(project.folder.glob("outputs/train/*"))
