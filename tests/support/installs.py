"""wingpu as users get it: from a wheel or a git URL, in an empty environment outside the checkout."""

import os
import shutil
import subprocess
import sys

from tests.support.project import REPOSITORY

UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, folder=None):
    ran = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, env={**os.environ, "UV_SYSTEM_CERTS": "1"}
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout + ran.stderr


def pip_install(python, *arguments):
    run(*UV, "pip", "install", "--python", python, "--constraint", REPOSITORY / "requirements-dev.txt", *arguments)


class Origins:
    """A git repository of the files as they are now, and the wheel that it builds."""

    def __init__(self, folder):
        names = run("git", "ls-files", "--cached", "--others", "--exclude-standard", folder=REPOSITORY).splitlines()
        for name in names:
            if (REPOSITORY / name).is_file():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(REPOSITORY / name, folder / name)
        author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for command in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
            run("git", *command, folder=folder)
        run(*UV, "build", "--wheel", "--python", sys.executable, folder)
        self.urls = {"wheel": next(folder.glob("dist/*.whl")).as_uri(), "git": f"git+{folder.as_uri()}"}

    def start_project(self, origin, folder, extras=""):
        """Install, and run `wingpu init`. Returns the folders of the programs and of the project."""
        run(*UV, "venv", "--python", sys.executable, folder / "venv")
        pip_install(folder / "venv", f"pyinfra-wingpu{extras} @ {self.urls[origin]}")
        run(folder / "venv/bin/wingpu", "init", folder / "fleet")
        return folder / "venv/bin", folder / "fleet"
