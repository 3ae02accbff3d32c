"""Loads the static PowerShell scripts. A line `# Uses: a, b` names files in `scripts/lib`."""

import base64
import functools
import re
from importlib.resources import files

_USES = re.compile(r"^# Uses: (.+)$", re.MULTILINE)


@functools.cache
def source(name: str) -> str:
    return files("wingpu.remote").joinpath("scripts", *f"{name}.ps1".split("/")).read_text("ascii")


@functools.cache
def libraries(name: str) -> tuple[str, ...]:
    """Every library that a script needs, each after those that it needs itself."""
    needed: list[str] = []
    for line in _USES.findall(source(name)):
        for library in line.split(", "):
            needed += [*libraries(f"lib/{library}"), f"lib/{library}"]
    return tuple(dict.fromkeys(needed))


def standalone(name: str, *others: str) -> str:
    """Libraries for `name` and `others` as one text, for a process outside the request loop."""
    needed = dict.fromkeys(library for script in (name, *others) for library in libraries(script))
    return "\n".join(map(source, needed))


def powershell_arguments(bootstrap: str, *options: str) -> list[str]:
    encoded = base64.b64encode(source(bootstrap).encode("utf-16-le")).decode()
    return ["-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", *options, "-EncodedCommand", encoded]
