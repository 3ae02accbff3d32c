import functools
import importlib
import sys

import pytest

from tests.support.memory.host import MemoryPc
from wingpu.engine import host, reboots

# While a pure function runs, this holds a list of all that it does to the disk or the network.
_watching = []


def _audit(event, arguments):
    if _watching and event.startswith(("open", "os.", "socket.", "subprocess.")):
        frame = sys._getframe()
        while frame and frame.f_globals is not vars(importlib._bootstrap):
            frame = frame.f_back
        # Loading a module on first use is not reading.
        _watching[-1].extend([] if frame else [(event, arguments)])


sys.addaudithook(_audit)


@pytest.fixture(autouse=True)
def comparisons_are_pure(monkeypatch):
    """Every `declare`, `diff` and `needs` that any of these tests causes is held to this."""
    observe, touched = host.observe, []

    def watched(think, seen):
        _watching.append(touched)
        try:
            return think(seen)
        finally:
            _watching.pop()

    monkeypatch.setattr(host, "observe", lambda machine, think: observe(machine, functools.partial(watched, think)))
    monkeypatch.setattr(reboots, "POLL_SECONDS", 0)
    yield touched
    assert touched == []


@pytest.fixture
def pc(tmp_path):
    return MemoryPc(tmp_path, gpus=("GTX 1080 Ti",), driver="581.80")
