"""The resources of one conda env, in the order in which they are made."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from wingpu.artifacts.locks.file import LockedEnv, request_digest
from wingpu.artifacts.places import identity
from wingpu.artifacts.requirements import pip_requirements
from wingpu.catalog.plan import EnvPlan
from wingpu.converge import packages, placing, textfiles
from wingpu.converge.activation import activation_files, kernel_file
from wingpu.converge.changes import Change, Resource, repairable
from wingpu.converge.cudnn import Cudnn
from wingpu.converge.envtools import EnvTools
from wingpu.converge.packages import Differences, EnvNote
from wingpu.converge.target import Target
from wingpu.converge.textfiles import TextFile
from wingpu.engine.needs import CondaPackages, Need, PipPackages, Room, UnsignedCode
from wingpu.facts import CondaEnv, Files
from wingpu.facts.conda import EnvState
from wingpu.facts.records import Record, is_unfinished, parse_record, read_record, set_unfinished, write_record
from wingpu.model import versions
from wingpu.model.errors import HostError, MismatchError
from wingpu.model.text import hide_secrets, names_text, redact
from wingpu.remote.channel import ConnectionLostError
from wingpu.remote.machine import Machine
from wingpu.stack.values import conda_name


class _Creating(Record):
    """Stands for the env's own note until there is an env to hold it."""

    prefix: str


@dataclass(frozen=True)
class _EnvResource(Resource):
    target: Target
    env: EnvPlan

    @property
    def resource(self) -> str:
        return f'env "{self.env.name}"'

    @property
    def name(self) -> str:
        return f"env-{self.env.name}"

    @property
    def locked(self) -> LockedEnv | None:
        return self.target.checked.lock.fitting(self.env) if self.target.checked.lock else None

    def prefix(self, machine: Machine) -> str:
        return self.target.env_prefix(machine, self.env)

    def state(self, machine: Machine) -> EnvState:
        return CondaEnv.read(machine, self.prefix(machine))

    def note(self, machine: Machine) -> EnvNote:
        return parse_record(self.state(machine).note, EnvNote) or EnvNote()

    def is_being_made(self, machine: Machine) -> bool:
        started = read_record(machine, self.name, _Creating)
        if started is None or started.prefix.lower() != self.prefix(machine).lower():
            return False
        # Our attempt may have failed unseen, and someone may have made the env by hand since.
        return not (self.env.adopt and self.state(machine).has_python and is_unfinished(machine, self.name))

    def is_ours(self, machine: Machine) -> bool:
        return self.note(machine).made or self.is_being_made(machine)

    def reason_to_make(self, machine: Machine) -> tuple[str, str] | None:
        """What is there, and why the env must be made anew."""
        state = self.state(machine)
        if state.is_empty:
            return "absent", "does not exist"
        if self.is_being_made(machine):
            return "unfinished", "was left half made"
        if not self.is_ours(machine) and not (self.env.adopt and state.is_env):
            what = (
                'Set "adopt": True to let wingpu change it' if state.is_env else "It is not a conda env: move it away"
            )
            raise MismatchError(
                f"{self.prefix(machine)} exists, and wingpu did not make it. {what}, or name another env."
            )
        python = state.conda["python"].version if "python" in state.conda and state.has_python else None
        # Every Python on Windows shares one site-packages, so a change of version would strand what pip built.
        if python and versions.minor(python) == versions.minor(self.env.python):
            return None
        actual = f"Python {python}" if python else "no Python"
        if not self.is_ours(machine):
            raise MismatchError(
                f"{self.resource} has {actual}, and the plan needs {self.env.python}. An adopted env is never "
                'recreated: set "python" to what it has, or name another env.'
            )
        note = self.note(machine)
        named = set(map(conda_name, self.env.packages))
        named |= {canonicalize_name(requirement.name) for requirement in pip_requirements(self.env)}
        foreign = (state.conda.keys() - set(note.conda)) | (state.pip.keys() - {*note.pip, *note.from_conda})
        if (foreign := foreign - named) and not is_unfinished(machine, f"pip-{self.env.name}"):
            raise MismatchError(
                f"{self.resource} has {actual}, and making it anew would lose {names_text(sorted(foreign))}, "
                "which wingpu did not install. Add them to the stack, or uninstall them."
            )
        return actual, f"has {actual}, and should have {self.env.python}"

    def differences(self, machine: Machine) -> Differences:
        return packages.compare(self.env, self.state(machine), self.note(machine), self.locked, self.sources())

    def sources(self) -> dict[str, str]:
        files = {f.package: identity(f.download, self.target.project) for f in self.env.frameworks if f.download}
        urls = {str(canonicalize_name(r.name)): r.url for r in pip_requirements(self.env) if r.url}
        return files | {name: hashlib.sha256(redact(url).encode()).hexdigest() for name, url in urls.items()}

    def pip_needs(self, machine: Machine, installed: Mapping[str, str]) -> Iterator[Need]:
        yield from (self.target.fetch(framework.download) for framework in self.env.frameworks if framework.download)
        yield PipPackages(self.env, self.locked, self.target.plan.mirror, self.prefix(machine), installed)

    def write_note(self, machine: Machine, note: EnvNote) -> None:
        text = json.dumps(note.model_dump()).encode()
        textfiles.write(machine, [TextFile(rf"{self.prefix(machine)}\conda-meta\wingpu", text)])

    def tools(self, machine: Machine) -> EnvTools:
        root, install = self.target.conda_install(machine)
        if not (install and install.works):
            raise HostError(f"There is no working conda in {root}. Run conda.installed first.")
        self.target.require_trust(machine, self.env)
        return EnvTools(machine, self.target, self.env, self.locked)


class EnvPrefix(_EnvResource):
    """The env itself, with its conda packages."""

    def changes(self, machine: Machine) -> list[Change]:
        if self.target.checked.lock:
            self.target.checked.lock.fitting(self.env)
        if reason := self.reason_to_make(machine):
            return [Change(self.resource, f"Python {self.env.python}", *reason)]
        return self.differences(machine).conda

    def needs(self, machine: Machine) -> Iterator[Need]:
        root = self.target.conda_install(machine)[0]
        is_new = bool(self.reason_to_make(machine))
        self.target.require_trust(machine, self.env)
        yield UnsignedCode()
        yield CondaPackages(
            self.env, self.locked, self.target.plan.mirror, root, {} if is_new else self.state(machine).conda
        )
        if is_new:
            yield Room(self.resource, self.prefix(machine), 3000)
            yield from self.pip_needs(machine, {})

    def apply(self, machine: Machine) -> None:
        if self.reason_to_make(machine):
            self._make(machine)
            return
        tools, before, note = self.tools(machine), self.state(machine), self.note(machine)
        differences = self.differences(machine)
        # Installing can fail, so nothing is removed before it has worked.
        if len(repairable(differences.conda)) > len(differences.remove_conda):
            tools.conda_install("install", also=differences.lost_conda)
        if differences.remove_conda:
            tools.conda_remove(differences.remove_conda)
        after = self.state(machine)
        note.conda = sorted(name for name in after.conda if name in note.conda or name not in before.conda)
        note.from_conda = sorted({*note.from_conda, *(after.pip.keys() - before.pip.keys())})
        self._write_with_request(machine, note)

    def _write_with_request(self, machine: Machine, note: EnvNote) -> None:
        """If pip has nothing to do, the env now answers the whole request."""
        state = self.state(machine)
        if not packages.compare(self.env, state, note, self.locked, self.sources()).pip:
            note.request, note.pip = request_digest(self.env), [name for name in note.pip if name in state.pip]
        self.write_note(machine, note)

    def _make(self, machine: Machine) -> None:
        tools, prefix = self.tools(machine), self.prefix(machine)
        # conda has no way to make an env elsewhere and move it in, so the old one steps aside until the new one works.
        aside = f"{prefix}.wingpu-old"
        was_interrupted = self.is_being_made(machine)
        if not was_interrupted and not self.state(machine).is_empty:
            machine.change("folder", action="remove", path=aside)
            machine.change("folder", action="move", path=prefix, to=aside)
        write_record(machine, self.name, _Creating(prefix=prefix))
        try:
            if not was_interrupted or is_unfinished(machine, self.name) or not self.state(machine).has_python:
                machine.change("folder", action="remove", path=prefix)
                tools.conda_install("create", mark=self.name)
            state = self.state(machine)
            if not state.has_python:
                raise HostError(
                    f"conda ended without an error, and {prefix} has no python.exe. A virus scanner may have taken it."
                )
            self._write_with_request(
                machine, EnvNote(made=True, conda=sorted(state.conda), from_conda=sorted(state.pip))
            )
            if Files.read(machine, [aside])[0].is_folder:
                self._fill(machine)
        except ConnectionLostError:
            raise
        except HostError:
            machine.change("folder", action="remove", path=prefix)
            write_record(machine, self.name, None)
            if Files.read(machine, [aside])[0].is_folder:
                machine.change("folder", action="move", path=aside, to=prefix)
                machine.say(f"The earlier {self.resource} is back in place.")
            raise
        write_record(machine, self.name, None)
        machine.change("folder", action="remove", path=aside)

    def _fill(self, machine: Machine) -> None:
        for cudnn in self.target.plan.cudnns:
            if cudnn.env == self.env.name:
                Cudnn(self.target, cudnn).apply(machine)
        EnvPackages(self.target, self.env).apply(machine)


class EnvActivation(_EnvResource):
    def changes(self, machine: Machine) -> list[Change]:
        if self.reason_to_make(machine):
            return []
        found = [change for _, change in textfiles.differences(machine, self._files(machine))]
        actual = "; ".join(map(str, found))
        diff = hide_secrets("\n".join(c.diff for c in found if c.diff and "env_vars.d" in c.resource)) or None
        message = "activation does not set what the plan says"
        return [Change(f"{self.resource} activation", "as planned", actual, message, diff)] if found else []

    def apply(self, machine: Machine) -> None:
        differing = [file for file, _ in textfiles.differences(machine, self._files(machine))]
        kernel = kernel_file(machine, self.env)
        if any(file.path == kernel for file in differing):
            machine.change("folder", action="guard", path=kernel.rpartition("\\")[0])
        textfiles.write(machine, differing)

    def _files(self, machine: Machine) -> list[TextFile]:
        return [TextFile(path, data) for path, data in activation_files(machine, self.target, self.env).items()]


class EnvPackages(_EnvResource):
    """The env's pip packages."""

    def changes(self, machine: Machine) -> list[Change]:
        if self.reason_to_make(machine):
            return []
        changes = self.differences(machine).pip
        if not changes and is_unfinished(machine, f"pip-{self.env.name}"):
            return [Change(f"{self.resource} packages", "installed", "unfinished", "pip was interrupted")]
        return changes

    def needs(self, machine: Machine) -> Iterator[Need]:
        self.target.require_trust(machine, self.env)
        yield UnsignedCode()
        yield from self.pip_needs(machine, self.state(machine).pip)

    def apply(self, machine: Machine) -> None:
        before, note, differences = self.state(machine), self.note(machine), self.differences(machine)
        mark = f"pip-{self.env.name}"
        # What an interrupted pip left may be half copied, and would pass for installed.
        known = {*note.pip, *note.from_conda, *note.foreign}
        suspects = [name for name in before.pip if name not in known] if is_unfinished(machine, mark) else []
        note.foreign = sorted(before.pip.keys() - {*note.pip, *note.from_conda, *suspects})
        tools = self.tools(machine)
        self.write_note(machine, note)
        set_unfinished(machine, mark, True)
        tools.pip_install(differences.remove_pip, force=suspects)
        after = self.state(machine)
        note.pip = sorted(after.pip.keys() - set(note.from_conda) - (set(note.foreign) - set(differences.remove_pip)))
        note.request, note.sources = request_digest(self.env), self.sources()
        hardware = self.target.plan.hardware
        note.lacking = sorted(build for env, build in (hardware.lacking if hardware else ()) if env == self.env.name)
        self.write_note(machine, note)
        set_unfinished(machine, mark, False)


class NoEnv(_EnvResource):
    def changes(self, machine: Machine) -> list[Change]:
        is_leaving = Files.read(machine, [f"{self.prefix(machine)}.wingpu-gone"])[0].is_folder
        if self.state(machine).is_empty and not is_leaving:
            return []
        remedy = (
            None
            if is_leaving or self.is_ours(machine)
            else "wingpu did not make it, so it stays. Remove it with conda."
        )
        return [Change(self.resource, "absent", "present", "exists, and is not wanted.", remedy=remedy)]

    def apply(self, machine: Machine) -> None:
        prefix, kernel = self.prefix(machine), kernel_file(machine, self.env)
        state = Files.read(machine, [{"path": kernel, "content": 2**16}])[0]
        if json.dumps(rf"{prefix}\etc\wingpu")[1:-1].encode() in (state.data or b""):
            machine.change(
                "remove_files", files=[{"path": kernel, "sha256": state.sha256, "root": None, "backup": None}]
            )
        # Windows refuses to move a folder that is in use, so a running job never loses half of its env.
        leaving = f"{prefix}.wingpu-gone"
        machine.change("folder", action="remove", path=leaving)
        if self.is_ours(machine):
            machine.change("folder", action="move", path=prefix, to=leaving)
        machine.change("folder", action="remove", path=leaving)
        placing.remove(machine, f"cudnn-env-{self.env.name}")
        write_record(machine, self.name, None)
        set_unfinished(machine, f"pip-{self.env.name}", False)
