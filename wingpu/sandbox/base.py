"""The Windows that every host starts from: Wine, real PowerShell, and a real conda kept out of sight."""

import shutil
from pathlib import Path

from wingpu.sandbox import cache, condaforge
from wingpu.sandbox.wine import PYTHON, TOOLS, Prefix

_LAUNCHER = cache.SOURCES / "c" / "launcher.c"


def base_prefix() -> Path:
    cache.require_tools()
    return cache.built("windows", [Path(__file__), _LAUNCHER], _build)


def _build(folder: Path) -> None:
    powershell = condaforge.installed("powershell", ["powershell=7.5"], rf"{TOOLS}\powershell")
    conda = condaforge.installed("conda", ["conda=26.1", "python=3.13"], rf"{TOOLS}\conda")
    cache.say("setting up Windows")
    prefix = Prefix(folder)
    try:
        prefix.wine("wine", "wineboot", "-i", overrides=";mscoree=")
        prefix.wine("wineserver", "-w")
        _cut_links_to_linux(folder)
        (folder / ".update-timestamp").write_text("disable\n")

        home = prefix.path(r"C:\Windows\System32\WindowsPowerShell\v1.0")
        cache.link_tree(powershell / "powershell", home)
        (home / "powershell.exe").unlink(missing_ok=True)
        shutil.copy(home / "pwsh.exe", home / "powershell.exe")

        cache.link_tree(conda, prefix.path(rf"{TOOLS}\conda"))
        prefix.path(rf"{TOOLS}\exits").mkdir()
        launcher = cache.compile_c(_LAUNCHER.read_text(), "-municode", "-luserenv")
        prefix.path(rf"{TOOLS}\launcher.exe").write_bytes(launcher)
        # An installer compiles conda's modules; without that, each host would on its first run.
        modules = "conda.cli.main, conda.cli.install, conda_libmamba_solver.solver, zipfile, winreg, runpy"
        prefix.run(f'{PYTHON} -c "import {modules}"')
    finally:
        prefix.stop()


def _cut_links_to_linux(folder: Path) -> None:
    for link in [*(folder / "dosdevices").iterdir(), *(folder / "drive_c" / "users").rglob("*")]:
        if link.is_symlink() and link.name != "c:":
            link.unlink()
