"""A study on two Ray nodes that share nothing with the driver but S3."""

import tarfile
import tempfile
from pathlib import Path

import boto3
import pytest

from tests.cluster.studies import CELLS, IMAGES, ON_RAY, Project, assert_same_scores, nodes
from tests.stack.services import Stack, answers, wait_for


@pytest.fixture(scope="module")
def top():
    with tempfile.TemporaryDirectory(prefix="xg") as folder:  # short, for Ray's sockets
        yield Path(folder)


@pytest.fixture(scope="module")
def local(top):
    (project := Project.make(top, "local")).run()
    project.witnessed()
    return project


@pytest.fixture(scope="module")
def storage(top):
    """A client of it, and the variables by which others reach it."""
    stack = Stack(Path(tempfile.mkdtemp(dir=top)))
    try:
        stack.storage.start()
        wait_for(lambda: answers(f"{stack.storage_url}/healthz"), "the storage answers", stack.storage)
        variables = {name: value for name, value in stack.environment.items() if name.startswith("AWS_")}
        login = {name.lower(): variables[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
        client = boto3.client("s3", endpoint_url=stack.storage_url, region_name="us-east-1", **login)
        client.create_bucket(Bucket="studies")
        yield client, variables
    finally:
        stack.stop()


@pytest.fixture(scope="module")
def cluster(top, local, storage):
    variables = storage[1] | {"MLFLOW_RUN_ID": "left-over"}
    with nodes(top, {"head": variables, "second": variables}) as started:
        yield started


def words(top, cluster, store):
    return (*ON_RAY, f"ray.address={cluster[0]}", f"ray.store=s3://{store}", f"ray.scratch={top}/scratch")


def test_two_nodes_give_a_local_runs_scores_and_the_store_keeps_them(top, local, storage, cluster):
    client, variables = storage
    (project := Project.make(top, "spread")).run(*words(top, cluster, "studies/spread"), **variables)
    assert_same_scores(project.scores, local.scores)
    seen = project.witnessed()
    assert len(seen) == IMAGES * CELLS and set(seen["node"]) == {"head", "second"}
    assert seen["pid"].nunique() == 2 and not seen["mlflow"].any()
    assert seen["file"].str.startswith(f"{top}/scratch/").all() and not list((top / "scratch").iterdir())

    names = set()
    for entry in client.list_objects_v2(Bucket="studies")["Contents"]:
        with tarfile.open(fileobj=client.get_object(Bucket="studies", Key=entry["Key"])["Body"], mode="r|") as archive:
            names |= {Path(member.name).name for member in archive}
    [sources] = project.folder.glob("outputs/sources/*.parquet")
    assert {"pixels.npy", "start.safetensors", "witness.py"} <= names and sources.name not in names

    (again := Project.make(top, "again")).run(*words(top, cluster, "studies/spread"), **variables)
    assert_same_scores(again.scores, local.scores)
    assert again.witnessed().empty and "Epoch" not in again.said


def test_a_node_killed_midway_changes_no_score(top, local, storage, cluster):
    project = Project.make(top, "killed")
    (project.notes / "hold-second").touch()
    with project.start(*words(top, cluster, "studies/killed"), **storage[1]) as driver:
        wait_for(lambda: (project.notes / "held").exists() or driver.poll() is not None, "a shard is under way")
        cluster[1]["second"].kill()
        assert driver.wait() == 0, project.said
    assert "A worker was lost" in project.said
    assert_same_scores(project.scores, local.scores)
    assert len(project.witnessed()) == IMAGES * CELLS
