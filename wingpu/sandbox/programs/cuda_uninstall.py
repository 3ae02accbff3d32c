"""Stands in for the 32-bit RunDll32 that hosts NVIDIA's uninstaller. Files that it did not install stay."""

import os
import winreg

from standin import ARGUMENTS, ENVIRONMENT, PROGRAM_FILES, begin, get_path, get_value, journal, refuse, set_path

if len(ARGUMENTS) != 4 or not ARGUMENTS[0].endswith("NVI2.DLL,UninstallPackage") or ARGUMENTS[2:] != ["-silent", "-n"]:
    refuse(f"Unexpected arguments: {ARGUMENTS}", 2)
begin("cuda-uninstall")
version = ARGUMENTS[1].removeprefix("CUDAToolkit_")
root = rf"{PROGRAM_FILES}\NVIDIA GPU Computing Toolkit\CUDA\v{version}"
with open(rf"{root}\installed-files.txt") as listing:
    names = listing.read().split()
for name in [*names, "installed-files.txt"]:
    if os.path.exists(os.path.join(root, name)):
        os.remove(os.path.join(root, name))
for folder, _, _ in os.walk(root, topdown=False):
    if not os.listdir(folder):
        os.rmdir(folder)

winreg.DeleteKey(winreg.HKEY_LOCAL_MACHINE, rf"SOFTWARE\NVIDIA Corporation\GPU Computing Toolkit\CUDA\v{version}")
set_path([entry for entry in get_path() if not entry.startswith(root)])
with winreg.CreateKey(winreg.HKEY_LOCAL_MACHINE, ENVIRONMENT) as key:
    for name in ("CUDA_PATH", "CUDA_PATH_V" + version.replace(".", "_")):
        if get_value(ENVIRONMENT, name) == root:
            winreg.DeleteValue(key, name)
journal("cuda-uninstall", "complete", version=version)
