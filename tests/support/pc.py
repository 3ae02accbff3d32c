"""A sandbox host under test. It is read back from Linux or through Wine's own tools, never through wingpu."""

import hashlib
import json
import logging
import os
import runpy
from dataclasses import dataclass, field

from pyinfra.api import Config, Inventory, State
from pyinfra.api.exceptions import PyinfraError
from pyinfra.api.operations import run_ops
from pyinfra.context import ctx_config, ctx_host, ctx_inventory, ctx_state

from tests.support.project import ENVIRONMENT, REPOSITORY, Project
from wingpu.converge.journal import journal_of
from wingpu.remote.logon import open_winrm
from wingpu.remote.machine import Machine
from wingpu.sandbox.host import SandboxHost
from wingpu.sandbox.wine import PYTHON

TOOLKITS = r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA"
ENVS = r"C:\ProgramData\miniforge3\envs"
_DUMP_REGISTRY = """
def walk(path):
    with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
        keys, values, _ = winreg.QueryInfoKey(key)
        print(ascii((path, [winreg.EnumValue(key, index) for index in range(values)])))
        for name in [winreg.EnumKey(key, index) for index in range(keys)]:
            if name.lower() not in ("classes", "perflib"):
                walk(path + "\\\\" + name)
walk("SOFTWARE")
walk(r"SYSTEM\\CurrentControlSet\\Control\\Session Manager")
"""


def group(name):
    return runpy.run_path(str(REPOSITORY / "group_data" / f"{name}.py"))["stack"]


def whole_deploy():
    runpy.run_path(str(REPOSITORY / "deploy.py"))


def _values(change):
    return change.resource, change.expected, change.actual


@dataclass
class Outcome:
    found: list = field(default_factory=list)
    applied: list = field(default_factory=list)
    error: str = ""
    said: str = ""

    def ok(self):
        assert not self.error, f"{self.error}\n{self.said}"
        return self


class Pc:
    def __init__(self, folder, specification, identity, mirror):
        self.host = SandboxHost(folder / "disk", specification)
        self.host.create()
        self.server = self.host.listen("127.0.0.1", 0, identity.users_file)
        self.identity, self.mirror = identity, mirror
        self.project = Project(folder / "project")
        self.path = self.host.prefix.path
        self.connection = {
            "winrm_hostname": "127.0.0.1",
            "winrm_port": self.server.server_port,
            "winrm_username": "admin",
            "winrm_password_file": str(identity.password_file),
        }
        self._session = None

    def stop(self):
        if self._session:
            self._session.close()
        self.host.stop()

    def data(self, stack=None, **keys):
        site = {"mirror": self.mirror.url, "catalog": [str(self.mirror.folder / "catalog.toml")], "verify": "import"}
        return {**self.connection, "stack": {**site, **(stack or {})}, **keys}

    def use(self, stack=None, **keys):
        """Make this the one host of the project's inventory."""
        self.project.inventory(lab={"pc": self.data(stack, **keys)})
        return self.project

    def machine(self, say=print):
        # The tests of a module share one PowerShell, which halves their time.
        self._session = self._session or open_winrm("pc", self.connection)
        return Machine("pc", self._session, say)

    def run(self, deploy=whole_deploy, stack=None, *, dry=False, drift=False, **keys):
        """Run `deploy` through pyinfra in this process: detection, and then execution."""
        said = []
        state = State(Inventory(([("@winrm/pc", self.data(stack, **keys))], {})), Config())
        state.cwd = str(self.project.folder)
        journal_of(state).is_drift_check = drift
        host = state.inventory.get_host("pc")
        machine = host.connector.machine = self.machine(said.append)
        host.connected = True
        state.activate_host(host)
        logging.getLogger("pyinfra").setLevel(logging.CRITICAL)
        with ctx_state.use(state), ctx_inventory.use(state.inventory), ctx_config.use(state.config):
            with ctx_host.use(host):
                deploy()
            try:
                if not (dry or drift):
                    run_ops(state)
            except PyinfraError:
                assert state.failed_hosts
            finally:
                machine.unlock()
        entry = journal_of(state).hosts["pc"]
        return Outcome(entry.found, entry.applied, "\n".join(entry.errors), "\n".join(said))

    def cycle(self, deploy, is_right, damage, stack=None):
        """Dry run, apply, apply again, damage and repair. Returns what the damage was reported as."""
        before = self.files()
        assert self.run(deploy, stack, dry=True).ok().found
        assert self.files() == before
        assert not is_right()
        assert self.run(deploy, stack).ok().applied
        assert is_right()
        before = self.files()
        assert not self.run(deploy, stack).ok().applied
        assert self.files() == before
        damage()
        assert not is_right()
        repair = self.run(deploy, stack).ok()
        assert repair.applied
        assert is_right()
        assert not self.run(deploy, stack, dry=True).ok().found
        return repair.found

    def drift(self, stack):
        return [_values(change) for change in self.run(stack=stack, drift=True).ok().found]

    def repaired(self, stack):
        """What a drift check reports, which one deploy must then repair."""
        found = self.run(stack=stack, drift=True).ok().found
        assert not [change for change in found if change.remedy]
        self.run(stack=stack).ok()
        assert self.drift(stack) == []
        return list(map(_values, found))

    def left_to_a_person(self, stack, repair):
        """What a drift check reports with a remedy, which a deploy must leave alone and `repair` must end."""
        found = self.run(stack=stack, drift=True).ok().found
        assert all(change.remedy for change in found)
        assert not self.run(stack=stack).applied
        repair()
        self.run(stack=stack).ok()
        assert self.drift(stack) == []
        return list(map(_values, found))

    def add_profile(self, name):
        self.path(rf"C:\Users\{name}").mkdir()
        key = r"SOFTWARE\Microsoft\Windows NT\CurrentVersion\ProfileList\S-1-12-1-1-2-3-4"
        self.set_variable("ProfileImagePath", rf"C:\Users\{name}", key=key)

    def python(self, code, program=PYTHON):
        return self.host.prefix.run(f'"{program}" -B -', f"import json, winreg\n{code}".encode())[1].strip()

    def variables(self):
        """Each machine variable's text and registry kind."""
        code = f"""key = winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, {ENVIRONMENT!r})
print(json.dumps([winreg.EnumValue(key, index) for index in range(winreg.QueryInfoKey(key)[1])]))"""
        return {name.upper(): (value, kind) for name, value, kind in json.loads(self.python(code))}

    def set_variable(self, name, value, kind=1, key=ENVIRONMENT, hive="HKEY_LOCAL_MACHINE"):
        action = f"DeleteValue(key, {name!a})" if value is None else f"SetValueEx(key, {name!a}, 0, {kind}, {value!a})"
        self.python(f"key = winreg.CreateKey(winreg.{hive}, {key!r})\nwinreg.{action}")

    def write(self, windows_path, data):
        path = self.path(windows_path)
        path.parent.mkdir(parents=True, exist_ok=True)
        # It may be a hard link that other hosts share.
        path.unlink(missing_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())

    def files(self):
        """The size and time of every file, but for the sandbox's own and PowerShell's start-up caches."""
        found = {}
        for folder, folders, names in os.walk(self.path("C:\\")):
            folders[:] = [name for name in folders if name not in ("sandbox", "PowerShell", "Temp")]
            for name in names:
                status = os.lstat(os.path.join(folder, name))
                found[folder, name] = status.st_size, status.st_mtime_ns
            found[folder] = None
        return found

    def registry(self):
        return hashlib.sha256(self.python(_DUMP_REGISTRY).encode()).hexdigest()

    def completed(self, program):
        return len(self.host.journal(program, "complete"))

    def faults(self, **faults):
        self.host.configure("faults", **faults)

    def activated(self, env, code):
        """Run Python in an env that the real conda has activated."""
        script = (
            r"(& C:\ProgramData\miniforge3\Scripts\conda.exe shell.powershell activate "
            f'{env}) -join "`n" | Invoke-Expression; python -B C:\\sandbox\\activated.py; exit $LASTEXITCODE'
        )
        self.write(r"C:\sandbox\activated.py", code)
        self.write(r"C:\sandbox\activated.ps1", script)
        return self.host.prefix.run(
            r"powershell.exe -NoProfile -ExecutionPolicy Bypass -File C:\sandbox\activated.ps1"
        )[1]
