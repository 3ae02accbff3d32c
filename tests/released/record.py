"""Writes data/ for a release. Those files must then never change.

Copy this folder into the tests of a checkout of that commit, and run there: .venv/bin/python -m tests.released.record
"""

import json
import shutil
import tempfile
from pathlib import Path

from tests.released import scene
from tests.support.host import group
from tests.support.mirror import Mirror
from tests.support.pc import Pc
from tests.support.project import Project
from wingpu.sandbox.host import Specification
from wingpu.sandbox.identity import Identity
from wingpu.sandbox.mirror import mirror_folder


def save(name, value):
    (scene.DATA / name).write_text(json.dumps(value, indent=1) + "\n")


def record_project(folder):
    Project(folder).run("wingpu", "init", "fleet").ok()
    fleet = folder / "fleet"
    save("project.json", {path.relative_to(fleet).as_posix(): path.read_text() for path in sorted(fleet.rglob("*.py"))})
    save("plan.json", Project(fleet).run("wingpu", *scene.PLAN).ok().json)


def record_host(pc):
    scene.provision(pc)
    files = {name: path.read_bytes().decode("latin-1") for name, path in scene.written_by_wingpu(pc).items()}
    save("host.json", {"files": files, "variables": pc.variables()})
    save("survey.json", pc.project.wingpu("survey", "--json").ok().json)
    pc.write(r"C:\Lab\room.ini", "edited")
    save("drift.json", pc.project.wingpu("drift", "--json").json)
    pc.project.inventory(lab={name: pc.data(group(name)) for name in scene.LOCKED_GROUPS})
    pc.project.wingpu("lock").ok()
    shutil.copy(pc.project.folder / "wingpu.lock", scene.DATA)


def main(scratch):
    save("interface.json", scene.interface())
    record_project(scratch)
    mirror, identity = Mirror(mirror_folder()), Identity(scratch / "identity", "127.0.0.1")
    pc = Pc(scratch / "pc", Specification(gpus=(scene.CARD,), driver=scene.DRIVER), identity, mirror)
    try:
        record_host(pc)
    finally:
        pc.stop()
        mirror.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
