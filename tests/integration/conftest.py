import contextlib
import os
import shutil
from pathlib import Path

import pytest

# Two workers share the modules, so the longest must start first.
LONGEST_FIRST = [
    "test_theano",
    "test_envs",
    "test_drift",
    "test_installers",
    "test_chainer",
    "test_cudnn",
    "test_verification",
]

# The other modules need the sandbox's stand-ins, which a real host does not have.
if os.environ.get("WINGPU_TEST_HOST"):
    collect_ignore = [path.name for path in Path(__file__).parent.glob("test_*.py") if path.stem != "test_any_host"]


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [*LONGEST_FIRST, item.path.stem].index(item.path.stem))


# The sandbox is imported late, since it cannot be on a Windows control machine.
@pytest.fixture(scope="session")
def mirror():
    from tests.support.mirror import Mirror
    from wingpu.sandbox.mirror import mirror_folder

    served = Mirror(mirror_folder())
    yield served
    served.stop()


@pytest.fixture(scope="session")
def identity(tmp_path_factory):
    from wingpu.sandbox.identity import Identity

    return Identity(tmp_path_factory.mktemp("identity"), "127.0.0.1")


@pytest.fixture(scope="module")
def new_pc(tmp_path_factory, identity, mirror):
    from tests.support.pc import Pc
    from wingpu.sandbox.host import Specification

    with contextlib.ExitStack() as cleanup:

        def make(**specification):
            folder = tmp_path_factory.mktemp("pc")
            cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
            pc = Pc(folder, Specification(**specification), identity, mirror)
            cleanup.callback(pc.stop)
            return pc

        yield make


@pytest.fixture(scope="module")
def pc(new_pc):
    return new_pc()
