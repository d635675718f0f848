import os

import pytest

from support.client import Client
from support.tools import DIAGHOST, compile_c, shared


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: needs a browser, an editor, a server or several seconds")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test sees the user's cache of indexes, and a GLib critical ends the host."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["G_DEBUG"] = "fatal-criticals"
    os.environ["G_SLICE"] = "always-malloc"


@pytest.fixture
def client(tmp_path):
    """A trusted host whose workspace is tmp_path."""
    with Client(DIAGHOST, tmp_path) as client:
        yield client


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("workspace")


@pytest.fixture(scope="module")
def host(workspace):
    """Like `client`, but shared by a module's tests, in `workspace`."""
    with Client(DIAGHOST, workspace) as client:
        yield client


@pytest.fixture(scope="module")
def truth(workspace):
    """The native workloads, built in `workspace` beside their truth.c."""
    return compile_c(shared("workloads/native/truth.c"), workspace)
