import sys

import pytest

from tests.installed.environments import commit_copy, install, run


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    return commit_copy(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    """Built from the source distribution, so that it is tested too."""
    folder = tmp_path_factory.mktemp("dist")
    run([sys.executable, "-m", "hatchling", "build", "--target", "sdist", "--directory", folder], repository, None)
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    run([sys.executable, "-m", "pip", "wheel", *options, *folder.glob("*.tar.gz")], folder, None)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def from_wheel(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("environment"), wheel)
