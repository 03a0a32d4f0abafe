import pytest

from tests.faults.studies import new_project, run


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """A project whose study met no fault. Shared: copy it before changing it."""
    project = new_project(tmp_path_factory.mktemp("undisturbed"))
    done = run(project)
    assert done.code == 0, done.said
    return project


@pytest.fixture
def fresh(tmp_path):
    return new_project(tmp_path / "a project")
