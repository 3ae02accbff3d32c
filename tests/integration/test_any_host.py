"""Tests that need no stand-in, and so also run on a real, disposable Windows host.

WINGPU_TEST_HOST, WINGPU_TEST_USER and WINGPU_PASSWORD name it; WINGPU_TEST_PORT is optional. Results are read
back through plain pywinrm.
"""

import base64
import io
import os
import random
import uuid
from dataclasses import dataclass

import pytest
import winrm

from tests.support.project import AWKWARD, Project
from wingpu.remote import jobs, transfer
from wingpu.remote.logon import open_winrm
from wingpu.remote.machine import Machine


@dataclass
class AnyHost:
    data: dict
    site: dict

    def read(self, expression):
        endpoint = f"http://{self.data['winrm_hostname']}:{self.data['winrm_port']}/wsman"
        session = winrm.Session(
            endpoint, (self.data["winrm_username"], self.data["winrm_password"]), transport="ntlm", proxy=None
        )
        ran = session.run_ps(f"[Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes([string]({expression})))")
        return base64.b64decode(ran.std_out).decode()

    def project(self, folder, stack, **keys):
        project = Project(folder)
        project.inventory(lab={"pc": {**self.data, **keys, "stack": {**self.site, **stack}}})
        return project


@pytest.fixture(scope="module")
def target(request):
    if address := os.environ.get("WINGPU_TEST_HOST"):
        port, user = int(os.environ.get("WINGPU_TEST_PORT", 5985)), os.environ["WINGPU_TEST_USER"]
        return AnyHost(
            {
                "winrm_hostname": address,
                "winrm_port": port,
                "winrm_username": user,
                "winrm_password": os.environ["WINGPU_PASSWORD"],
            },
            {},
        )
    pc = request.getfixturevalue("pc")
    return AnyHost({**pc.connection, "winrm_password": pc.identity.password}, {**pc.data()["stack"], "verify": {}})


@pytest.fixture(params=["persistent", "oneshot"])
def mode(request):
    return request.param


def test_commands_jobs_and_files(target, mode):
    machine = Machine("pc", open_winrm("pc", {**target.data, "winrm_mode": mode}), print)
    ran = machine.run_powershell(f"# {'x' * 9000}\n$env:V; exit 3", variables={"V": AWKWARD})
    assert (ran.exit_code, ran.stdout) == (3, [AWKWARD])

    job = jobs.Job(
        "Echo", jobs.Program("cmd.exe", ["/c", "echo %V%&& exit 70000"], variables={"V": "7"}), success_codes=[70000]
    )
    assert jobs.run(machine, job).log.strip() == "7"
    as_system = jobs.Job("Task", jobs.Program("cmd.exe", ["/c", "echo task"], as_system=True))
    assert jobs.run(machine, as_system).log.strip() == "task"

    data, back = random.Random(1).randbytes(3 * transfer.PIECE_BYTES + 12345), io.BytesIO()
    transfer.upload(machine.call_locked, io.BytesIO(data), r"C:\wingpu test\日本語 [1].bin")
    transfer.download(machine.session.call, r"C:\wingpu test\日本語 [1].bin", back)
    machine.close()
    assert back.getvalue() == data
    assert (
        target.read(r"Get-ChildItem 'C:\wingpu test' -Filter *.bin* | ForEach-Object { $_.Name, $_.Length }")
        == f"日本語 [1].bin {len(data)}"
    )


def test_variables_and_files_with_dry_diff_and_json(target, mode, tmp_path):
    value = f"{AWKWARD} {uuid.uuid4()}"
    stack = {
        "variables": {"WINGPU_TEST": value, "WINGPU_TOKEN": value[::-1]},
        "files": {"C:/wingpu test/a.txt": {"content": value}},
    }
    project = target.project(tmp_path, stack, winrm_mode=mode)
    both = (
        r"[Environment]::GetEnvironmentVariable('WINGPU_TEST', 'Machine') + (Get-Content -Encoding UTF8 "
        r"'C:\wingpu test\a.txt' -ea 0)"
    )
    if mode == "persistent":
        dry = project.deploy("--dry", "--diff").ok().text
        assert f"+{value}" in dry
        assert value[::-1] not in dry
    ran = project.deploy("-y", "--json").ok()
    assert ran.json
    assert "pc: changed variable WINGPU_TEST" in ran.stderr
    assert target.read(both) == value * 2


@pytest.mark.lab
def test_conda_and_an_env(target, tmp_path):
    project = target.project(tmp_path, {"envs": {"test": {"python": "3.10", "pip": ["six"]}}})
    project.deploy().ok()
    assert target.read(r"& $env:ProgramData\miniforge3\envs\test\python.exe -c 'import six; print(six.PY3)'") == "True"
    assert "pc: no changes" in project.deploy().ok().text
    assert project.wingpu("survey", "--json").ok().json["hosts"][0]["envs"]
