"""Stands in for Rscript. It cannot run R: it acts out wingpu's two R programs, known by their file names."""

import ctypes
import json
import os
import shutil
import urllib.request
import zipfile

from standin import ARGUMENTS, PROGRAM, journal, refuse

library = os.path.abspath(os.path.join(PROGRAM, r"..\..\..\library"))
if ARGUMENTS[0] != "--vanilla" or not os.path.exists(ARGUMENTS[1]):
    refuse(f"Unexpected arguments: {ARGUMENTS}", 2)
script, *arguments = ARGUMENTS[1:]


def install(target, name, source):
    if not os.path.exists(source):
        repository = os.environ["WINGPU_REPOSITORY"]
        source, _ = urllib.request.urlretrieve(f"{repository}/bin/windows/contrib/{name}.zip", f"{name}.zip")
    shutil.rmtree(os.path.join(target, name), ignore_errors=True)
    zipfile.ZipFile(source).extractall(target)
    journal("rscript", "installed", package=name)


def probe(level, *_):
    try:
        folder = os.path.join(library, r"mxnet\libs\x64")
        is_gpu_build = ctypes.CDLL(os.path.join(folder, "libmxnet.dll"), winmode=8).StandInHasCuda()
    except OSError as error:
        print("@probe", json.dumps({"stage": "import", "error": str(error), "binary": folder + r"\libmxnet.dll"}))
        return
    with open(os.path.join(library, r"mxnet\DESCRIPTION")) as file:
        version = file.read().split("Version: ")[1].split()[0]
    print("@probe", json.dumps({"stage": "import", "version": version, "gpu_build": bool(is_gpu_build)}))
    if level == "gpu":
        print("@probe", json.dumps({"stage": "gpu", "error": "CUDA: no CUDA-capable device is detected"}))


{"install_package.R": install, "probe_mxnet.R": probe}[os.path.basename(script)](*arguments)
