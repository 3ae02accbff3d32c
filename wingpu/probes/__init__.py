"""The programs that run on a host to verify it (in `host/`), and the reading of what they report."""

import functools
from importlib.resources import files


@functools.cache
def host_file(name: str) -> str:
    return files("wingpu.probes").joinpath("host", name).read_text("ascii")
