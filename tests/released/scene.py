"""What the released commit was given when it wrote the files in data/, and what the tests give today's code."""

import json
import subprocess
import sys

from operations import cuda
from tests.support.project import REPOSITORY

DATA = REPOSITORY / "tests/released/data"
CARD, DRIVER = "GTX 1080 Ti", "581.80"
LOCKED_GROUPS = ("theano", "chainer", "tensorflow1", "pytorch")
PLAN = ("plan", "group_data/theano.py", "--gpu", CARD, "--driver", DRIVER, "--json")

CUDNN_DLL = r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v9.0\bin\cudnn64_7.dll"
# On the host before wingpu, which overwrites both.
ORIGINALS = {r"C:\Lab\room.ini": "the teacher's own", CUDNN_DLL: "copied in by hand"}
PROJECT_FILES = {
    "cudnn/bin/cudnn64_7.dll": "never loaded",
    "cudnn/include/cudnn.h": "#define CUDNN_MAJOR 7\n#define CUDNN_MINOR 0\n#define CUDNN_PATCHLEVEL 4\n",
}
STACK = {
    "cuda": "9.0",
    "cudnn": {"version": "7.0.4", "source": "cudnn"},
    "envs": {"tools": {"python": "3.10", "pip": ["six"], "variables": {"IN_ENV": "1"}}},
    "variables": {"OMP_NUM_THREADS": "4", "PATH": [r"C:\Lab"]},
    "files": {r"C:\Lab\room.ini": {"content": "room=12"}, "~/.lab/new.txt": {"content": "new"}},
    "verify": "driver",
}


def recorded(name):
    return json.loads((DATA / name).read_text())


def interface():
    command = [sys.executable, "-m", "tests.released.interface"]
    return json.loads(subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, check=True).stdout)


def shape(value, path=""):
    """Each key of a JSON document with its type. What a null stands for is unknown, so it has none."""
    if isinstance(value, dict):
        inner = [shape(item, f"{path}.{key}") for key, item in value.items()]
    else:
        inner = [shape(item, f"{path}[]") for item in value] if isinstance(value, list) else []
    own = {path} if value is None else {path, f"{path}: {type(value).__name__}"}
    return own.union(*inner)


def provision(pc):
    for name, text in PROJECT_FILES.items():
        pc.project.write(name, text)
    pc.run(lambda: cuda.toolkit("9.0")).ok()
    for path, text in ORIGINALS.items():
        pc.write(path, text)
    pc.use(STACK).deploy().ok()


def written_by_wingpu(pc):
    """The files whose content wingpu chose, by their path under C:. Installers and conda wrote the rest."""
    root = pc.path("C:\\")
    patterns = (
        "ProgramData/wingpu/records/*",
        "ProgramData/wingpu/ledger.*",
        "ProgramData/wingpu/backups/*",
        "ProgramData/miniforge3/envs/*/**/*wingpu*",
        "Program Files/NVIDIA GPU Computing Toolkit/**/cudnn*",
        "Lab/*",
        "users/*/.lab/*",
    )
    files = {path for pattern in patterns for path in root.glob(pattern) if path.is_file()}
    return {path.relative_to(root).as_posix(): path for path in sorted(files)}
