"""Where the files of MXNet's prebuilt GPU build go in its R package."""

from wingpu.catalog.plan import MxnetPlan
from wingpu.converge import cudnn, placing
from wingpu.converge.placing import Member
from wingpu.converge.target import Target
from wingpu.model.errors import HostError
from wingpu.remote.machine import Machine

RECORD = "mxnet-overlay"
_TOP_FOLDERS = {"include", "nnvm", "lib", "3rdparty"}


def package_folder(machine: Machine, target: Target) -> str | None:
    install = target.r_install(machine)
    return rf"{install.root}\library\mxnet" if install and "mxnet" in install.packages else None


def overlay(machine: Machine, plan: MxnetPlan, archives: list[str]) -> dict[str, Member]:
    """By path in the package. A later archive wins; cuDNN's comes last."""
    files: dict[str, tuple[str, Member]] = {}
    for archive in archives[: len(plan.archives)]:
        members = placing.members(machine, archive)
        tops = {member.parts[0].lower() for member in members}
        wrapped = len(tops) == 1 and not tops & _TOP_FOLDERS
        for member in members:
            if path := destination(member.parts[wrapped:]):
                files[path.lower()] = path, member
    if r"libs\x64\libmxnet.dll" not in files:
        raise HostError(r'None of the "archives" of "mxnet" holds lib\libmxnet.dll. Check that they are its GPU build.')
    if plan.cudnn:
        for member in cudnn.sort_members(placing.members(machine, archives[-1], cudnn.HEADERS), plan.cudnn)["dll"]:
            path = rf"libs\x64\{member.parts[-1]}"
            files[path.lower()] = path, member
    return dict(files.values())


def destination(parts: list[str]) -> str | None:
    lower = [part.lower() for part in parts]
    if lower[0] == "include":
        return "\\".join(["include", *parts[1:]])
    if lower[:2] == ["nnvm", "include"]:
        return "\\".join(["include", *parts[2:]])
    if lower[0] == "lib":
        return "\\".join([r"libs\x64", *parts[1:]])
    return rf"libs\x64\{parts[-1]}" if lower[0] == "3rdparty" and lower[-1].endswith(".dll") else None
