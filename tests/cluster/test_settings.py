import subprocess
import sys

import pytest

from tests.ports import free_port
from xaigate.cluster.connection import connected
from xaigate.cluster.settings import RaySettings, split_executor
from xaigate.cluster.shares import Share, share_of
from xaigate.errors import ServiceFailed


def test_the_executors_settings_are_typed_and_leave_the_studys():
    words = {"executor": "ray", "ray.gpus": "0.25", "ray.address": "head:6379", "seed": "1"}
    assert split_executor(words) == (RaySettings(address="head:6379", gpus=0.25), {"seed": "1"})
    assert split_executor({"executor": "local", "seed": "1"}) == (None, {"seed": "1"})


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("executor=rey", "Did you mean 'ray'?"),
        ("executer=ray", "Did you mean 'executor'?"),
        ("executor=ray ray.adress=auto", "Did you mean 'ray.address'?"),
        ("ray.cpus=2", "only with executor=ray"),
        ("executor=ray ray.cpus=many", "'many' for ray.cpus"),
        ("executor=ray ray.workers=0", "ray.workers must be positive"),
        ("executor=ray ray.gpus=2", "share of one GPU"),
        ("executor=ray ray.gpus=1 device=cpu", "device=cpu uses none"),
        ("executor=ray ray.address=ray://me:secret@head:10001", "HOST:PORT, or auto; not ray://head:10001"),
        ("executor=ray ray.files=[../above]", "inside the working folder"),
    ],
)
def test_a_wrong_one_is_refused(cli, words, said):
    outcome = cli("run", *words.split())
    assert outcome.code == 2 and said in outcome.err


def test_without_ray_the_extra_is_named_before_anything_heavy_loads(tmp_path):
    program = (
        "import sys; sys.modules.update(ray=None, torch=None, numpy=None); sys.argv[1:] = ['run', 'executor=ray'];"
        "from xaigate.cli import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and "extra `ray`" in done.stderr


def test_a_head_that_is_not_there_is_named_at_once():
    with pytest.raises(ServiceFailed, match="Could not join"), connected(f"127.0.0.1:{free_port()}"):
        pytest.fail("It joined.")


GPU_NODES = [{"CPU": 0}, {"CPU": 32, "GPU": 4}, {"CPU": 16, "GPU": 4}]


@pytest.mark.parametrize(
    ("asked", "nodes", "device", "models", "share", "room"),
    [
        ({}, GPU_NODES, "auto", 21, Share(4, 1, 8), 8),
        ({"gpus": 0.5}, GPU_NODES, "cuda", 21, Share(2, 0.5, 8), 16),
        ({"gpus": 0.4}, GPU_NODES, "cuda", 21, Share(2, 0.4, 8), 16),
        ({"cpus": 8}, GPU_NODES, "auto", 21, Share(8, 1, 8), 6),
        ({}, GPU_NODES, "cpu", 21, Share(2, 0, 8), 24),
        ({}, [{"CPU": 16}], "auto", 3, Share(4, 0, 8), 4),
        ({}, [{"CPU": 16}], "auto", 1, Share(8, 0, 8), 2),
        ({"threads": 1}, [{"CPU": 16}], "auto", 1, Share(1, 0, 1), 16),
        ({}, [{"CPU": 1}, {"CPU": 1}], "auto", 1, Share(1, 0, 8), 2),
        ({}, [{"CPU": 0}], "cuda", 1, Share(1, 1, 8), 0),
    ],
)
def test_workers_fill_the_cluster_and_no_more(asked, nodes, device, models, share, room):
    found = share_of(RaySettings(**asked), nodes, device, threads=8, models=models)
    assert (found, found.room(nodes)) == (share, room)
    assert (found.environment.get("CUDA_VISIBLE_DEVICES") == "") == (not share.gpus)
