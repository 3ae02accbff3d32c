"""Stands in for the CUDA Toolkit's installer."""

import sys

from standin import (
    ARGUMENTS,
    CONFIG,
    ENVIRONMENT,
    PROGRAM_FILES,
    UNINSTALL,
    ask_sandbox,
    begin,
    get_path,
    journal,
    refuse,
    save_machine,
    set_path,
    set_values,
    unpack,
    write,
)

FAILED = -469762040
version = CONFIG["version"]
root = rf"{PROGRAM_FILES}\NVIDIA GPU Computing Toolkit\CUDA\v{version}"
known = [f"{name}_{version}" for name in CONFIG["components"]] + ["Display.Driver"]
chosen = [word for word in ARGUMENTS if not word.startswith("-")]
flags = dict(word.partition(":")[::2] for word in ARGUMENTS if word.startswith("-"))

if unknown := (set(flags) - {"-s", "-n", "-y", "-gm2", "-log", "-loglevel"}) | (set(chosen) - set(known)):
    refuse(f"Unknown option or component: {unknown}", FAILED)
if "-s" not in flags:
    refuse("A window would wait for a click.", FAILED)
if "-log" in flags:
    write(flags["-log"] + r"\LOG.setup.exe.log", f"NVI2: setup of CUDA {version} began\n")
fault = begin("cuda")

for component in chosen or known:
    if component == "Display.Driver":
        save_machine("driver", version=CONFIG["bundled_driver"])
    unpack(component.removesuffix(f"_{version}"), root)
if fault == "half":
    refuse("Setup was interrupted.", FAILED)
unpack("always", root)
unpack("syswow64", r"C:\Windows\SysWOW64")
write(rf"{PROGRAM_FILES}\NVIDIA Corporation\Installer2\InstallerCore\NVI2.DLL", "stand-in")
set_values(rf"SOFTWARE\NVIDIA Corporation\GPU Computing Toolkit\CUDA\v{version}", {"InstallDir": root})
set_values(rf"{UNINSTALL}\{{B2FE1952-0186-46C3-BAEC-A80AA35AC5B8}}_CUDAToolkit_{version}", {"DisplayVersion": version})
set_values(ENVIRONMENT, {"CUDA_PATH": root, "CUDA_PATH_V" + version.replace(".", "_"): root})
own = [rf"{root}\bin", rf"{root}\libnvvp"]
path = own + [entry for entry in get_path() if entry not in own]
set_path(";".join(path)[:1024].split(";") if fault == "truncate-path" else path)

journal("cuda", "complete", version=version)
if "-n" not in flags:
    ask_sandbox("reboot")
sys.exit(1 if fault == "reboot-due" else 0)
