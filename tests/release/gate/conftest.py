from dataclasses import replace

import pytest

from tests.release.gate.planted import write_planted
from xaigate.release.gate.judge import judge
from xaigate.release.gate.policy import load_policy
from xaigate.steps.prepare import prepare
from xaigate.steps.subject import Subject


@pytest.fixture
def planted(tmp_path_factory, phantoms):
    return lambda data=phantoms, **options: write_planted(tmp_path_factory.mktemp("planted") / "b", data, **options)


@pytest.fixture
def verdict_on(small_settings, phantoms):
    """Keywords are the policy's settings."""

    def run(folder, data=phantoms, champion=None, **changes):
        policy, _ = load_policy({f"gate.{key}": value for key, value in changes.items()})
        rival = champion and Subject(champion, small_settings)
        return judge(Subject(folder, small_settings), data, policy, champion=rival)

    return run


@pytest.fixture(scope="session")
def other_phantoms(small_settings):
    """The shared phantoms with other settings, in the same workspace."""

    def make(phantoms=None, **changes):
        data = replace(small_settings.data, phantoms=replace(small_settings.data.phantoms, **phantoms or {}), **changes)
        return prepare(data, small_settings.workspace, small_settings.expectations)

    return make
