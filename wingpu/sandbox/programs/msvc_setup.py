"""Stands in for the installers of Visual C++ 2015 Build Tools and of Visual Studio Build Tools."""

import json
import os
import re
import sys

from standin import ARGUMENTS, CONFIG, PROGRAM_FILES_X86, ask_sandbox, begin, journal, refuse, set_values, unpack, write

ITEMS_2015 = {
    "VisualCppBuildTools_ATLMFC_SDK",
    "VisualCppBuildTools_NETFX_SDK",
    "Win81SDK_CppBuildSKUV1",
    "Win10SDK_VisibleV1",
}
PREFIX = "Microsoft.VisualStudio."
COMPONENT = re.compile(
    r"Workload\.VCTools|Component\.(VC\.(Tools|14\.\d+\.\d+\.\d+)\.x86\.x64|VC\.(140|ATL)|Windows1[01]SDK\.\d+)"
)

if "SANDBOX_TASK" not in os.environ:
    refuse("The Windows Update service refuses a network logon.", 5)


def install_2015():
    words = [word.lower() for word in ARGUMENTS]
    items = (
        ARGUMENTS[words.index("/installselectableitems") + 1].split(";") if "/installselectableitems" in words else []
    )
    flags = {word for word in words if word.startswith("/")}
    if (
        flags - {"/quiet", "/norestart", "/full", "/installselectableitems", "/log"}
        or set(items) - ITEMS_2015
        or "/quiet" not in flags
    ):
        refuse(f"Bad arguments: {ARGUMENTS}", 87)
    fault = begin("msvc")
    root = rf"{PROGRAM_FILES_X86}\Microsoft Visual Studio 14.0\VC"
    unpack("compiler", rf"{root}\bin")
    unpack("compiler", rf"{root}\bin\amd64")
    write(rf"{PROGRAM_FILES_X86}\Windows Kits\10\Include\10.0.10240.0\ucrt\corecrt.h", "/* stand-in */")
    if "VisualCppBuildTools_ATLMFC_SDK" in items:
        write(rf"{root}\atlmfc\include\atlbase.h", "/* stand-in */")
    set_values(r"SOFTWARE\WOW6432Node\Microsoft\VisualStudio\SxS\VC7", {"14.0": root + "\\"})
    return fault, "/norestart" in flags


def install_later():
    words, added = list(ARGUMENTS), []
    modify = words[0] == "modify" and words.pop(0)
    root = rf"{PROGRAM_FILES_X86}\Microsoft Visual Studio\{CONFIG['product']}\BuildTools"
    while words:
        word = words.pop(0)
        if word == "--add":
            added.append(words.pop(0))
        elif word == "--installPath":
            root = words.pop(0)
        elif word not in ("--quiet", "--wait", "--nocache", "--norestart"):
            refuse(f"Unknown option {word}", 5005)
    if not {"--quiet", "--wait"} <= set(ARGUMENTS) or not all(
        COMPONENT.fullmatch(c.removeprefix(PREFIX)) for c in added
    ):
        refuse(f"Bad arguments: {ARGUMENTS}", 5005)
    state_file = rf"C:\ProgramData\Microsoft\VisualStudio\Packages\_Instances\bt{CONFIG['product']}\state.json"
    if bool(modify) != os.path.exists(state_file):
        refuse("Install needs a new instance, and modify an existing one.", 1)
    fault = begin("msvc")
    if modify:
        with open(state_file) as file:
            added += [package["id"] for package in json.load(file)["selectedPackages"]]
    for component in added:
        pinned = re.search(r"VC\.(14\.\d+)\.", component)
        if pinned or component.endswith("VC.Tools.x86.x64"):
            toolset = pinned[1] if pinned else CONFIG["toolset"]
            unpack("compiler", rf"{root}\VC\Tools\MSVC\{toolset}.30000\bin\Hostx64\x64")
    write(state_file, json.dumps({"installationPath": root, "selectedPackages": [{"id": c} for c in set(added)]}))
    unpack("vswhere", rf"{PROGRAM_FILES_X86}\Microsoft Visual Studio\Installer")
    return fault, "--norestart" in ARGUMENTS


fault, stays_up = install_2015() if CONFIG["product"] == "2015" else install_later()
journal("msvc", "complete")
if fault == "reboot-started" or (fault == "reboot-due" and not stays_up):
    ask_sandbox("reboot")
    sys.exit(1641)
sys.exit(3010 if fault == "reboot-due" else 0)
