"""wingpu as users get it: from a wheel or a git URL, in an empty environment, and on Windows itself."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.pc import TOOLKITS
from tests.support.project import AWKWARD, REPOSITORY
from wingpu.sandbox.standins import library
from wingpu.sandbox.wine import PYTHON

UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, folder=None):
    ran = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, env={**os.environ, "UV_SYSTEM_CERTS": "1"}
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout + ran.stderr


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the files as they are now."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", folder=REPOSITORY).splitlines():
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Test"],
    ):
        run("git", *command, folder=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository):
    run(*UV, "build", "--wheel", "--python", sys.executable, repository)
    return next(repository.glob("dist/*.whl"))


def start_project(folder, requirement):
    run(*UV, "venv", "--python", sys.executable, folder / "venv")
    run(
        *UV,
        "pip",
        "install",
        "--python",
        folder / "venv",
        "--constraint",
        REPOSITORY / "requirements-dev.txt",
        requirement,
    )
    run(folder / "venv/bin/wingpu", "init", folder / "fleet")
    return folder / "venv/bin", folder / "fleet"


@pytest.fixture(params=["wheel", "git"])
def origin(request, wheel, repository):
    return wheel.as_uri() if request.param == "wheel" else f"git+{repository.as_uri()}"


def test_an_install_provisions_a_host_from_a_project_of_its_own(pc, origin, tmp_path):
    programs, project = start_project(tmp_path, f"pyinfra-wingpu @ {origin}")
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    assert (packages / "wingpu/py.typed").exists()
    assert not (packages / "operations").exists()

    stack = {
        "cuda": "9.0",
        "files": {"~/rc": {"template": "theanorc.j2", "values": {"device": tmp_path.name, "floatX": 1}}},
    }
    (project / "inventory/lab.py").write_text(f"lab = [('@winrm/pc', {pc.data(stack)!r})]")
    assert "Verified: driver, libraries" in run(
        programs / "pyinfra", "inventory/lab.py", "deploy.py", "-y", folder=project
    )
    assert tmp_path.name in pc.path(r"C:\Users\student\rc").read_text()
    assert pc.path(rf"{TOOLKITS}\v9.0\bin\nvcc.exe").exists()


@pytest.mark.lab
def test_an_install_runs_the_main_job_against_its_own_sandbox(origin, tmp_path):
    programs, project = start_project(tmp_path, f"pyinfra-wingpu[sandbox,acceptance] @ {origin}")
    # Each has an address of its own, so that neither meets the other, or a demo that is running.
    address, hosts = ("127.0.0.2", "lab") if origin.startswith("git") else ("127.0.0.3", "theano")
    inventory = project / "inventory/lab.py"
    inventory.write_text(inventory.read_text().replace("127.0.0.1", address))
    deploy = [programs / "pyinfra", "inventory/lab.py", "deploy.py", "-y", "--no-wait", "--limit", hosts]
    run(programs / "wingpu", "sandbox", "up", "--address", address, folder=project)
    try:
        assert "Using Theano backend." in run(*deploy, folder=project)
        summary = run(*deploy, folder=project).partition("--> Summary:")[2].strip().splitlines()
        assert [line.split(": ")[1].split(";")[0] for line in summary] == ["no changes"] * (6 if hosts == "lab" else 1)
        run(
            programs / "pytest", "tests/acceptance", "--inventory", "inventory/lab.py", "--limit", hosts, folder=project
        )
    finally:
        run(programs / "wingpu", "sandbox", "down", folder=project)


def test_winlocal_under_windows_python(pc, wheel):
    target = ["--python-platform", "windows", "--python-version", "3.13", "--target", pc.path(r"C:\controller")]
    run(
        *UV,
        "pip",
        "install",
        "--python",
        sys.executable,
        *target,
        "--constraint",
        REPOSITORY / "requirements-dev.txt",
        wheel,
    )
    # Rust's standard library, in cryptography and pydantic, needs a DLL of Windows 10 that Wine 8 lacks.
    random = (
        "int SystemFunction036(void *, int); __declspec(dllexport) int ProcessPrng(void *to, int n) "
        "{ return SystemFunction036(to, n) & 1; }"
    )
    pc.write(r"C:\Windows\System32\bcryptprimitives.dll", library({}, (), random, "-ladvapi32"))
    pc.write(r"C:\fleet\deploy.py", f"from wingpu.operations import env\nenv.variables({{'LOCAL': {AWKWARD!r}}})")
    start = (
        "import site, sys; site.addsitedir('C:/controller'); sys.path.insert(0, 'C:/controller'); from "
        "pyinfra_cli.main import main; main()"
    )
    said = pc.host.prefix.run(f'{PYTHON} -c "{start}" @winlocal C:/fleet/deploy.py -y')[1]
    assert "winlocal: changed variable LOCAL" in said
    assert pc.variables()["LOCAL"][0] == AWKWARD
