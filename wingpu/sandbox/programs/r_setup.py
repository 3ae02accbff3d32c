"""Stands in for R's installer."""

from standin import ARGUMENTS, CONFIG, PROGRAM_FILES, UNINSTALL, begin, journal, refuse, set_values, unpack

options = {word.partition("=")[0].upper(): word.partition("=")[2] for word in ARGUMENTS}
if (
    set(options) - {"/VERYSILENT", "/SUPPRESSMSGBOXES", "/NORESTART", "/DIR", "/COMPONENTS", "/LOG"}
    or "/VERYSILENT" not in options
):
    refuse(f"Bad arguments: {ARGUMENTS}")
if set(options.get("/COMPONENTS", "main").split(",")) - {"main", "x64", "i386", "translations"}:
    refuse("Unknown component.")
begin("r")
version = CONFIG["version"]
root = options.get("/DIR") or rf"{PROGRAM_FILES}\R\R-{version}"
unpack("root", root)
set_values(rf"SOFTWARE\R-core\R64\{version}", {"InstallPath": root})
set_values(rf"{UNINSTALL}\R for Windows {version}_is1", {"DisplayVersion": version})
journal("r", "complete")
