import os
import signal
import tempfile
from pathlib import Path
from unittest import mock

import pytest

# `make stack-test` installs what these tests need, and sets this.
collect_ignore_glob = [] if os.environ.get("XAIGATE_STACK_TEST") else ["test_*.py"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """The logs go with the stack, so a failure shows their ends."""
    report = yield
    if report.failed and (stack := getattr(item, "funcargs", {}).get("stack")):
        report.sections += [(service.log.name, service.tail) for service in stack.services]
    return report


@pytest.fixture(scope="session")
def stack():
    """While it runs, this process is MLflow's administrator."""
    from tests.stack.services import Stack

    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)  # so that the services are stopped then too
    with tempfile.TemporaryDirectory(prefix="xaigate-stack-") as folder:
        stack = Stack(Path(folder))
        try:
            stack.start()
            with mock.patch.dict(os.environ, stack.as_user("admin"), clear=True):
                yield stack
        finally:
            stack.stop()


@pytest.fixture
def client(stack):
    from mlflow import MlflowClient

    return MlflowClient()
