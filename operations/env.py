"""Machine variables, PATH and other lists."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from wingpu.converge import installers
from wingpu.converge.changes import Change, Resource, text_diff
from wingpu.converge.run import Commands, converge, given, operation
from wingpu.converge.target import Target
from wingpu.engine.needs import Need, NewProxy
from wingpu.facts import CudaToolkits, MachineEnvironment, Windows
from wingpu.facts.records import read_record
from wingpu.facts.windows import Variable, expand
from wingpu.model import lists
from wingpu.model.errors import HostError
from wingpu.model.text import is_secret
from wingpu.remote.machine import Machine
from wingpu.stack import models
from wingpu.stack.values import MAX_VARIABLE

_TOOLKIT = re.compile(r"\\nvidia gpu computing toolkit\\cuda\\v[\d.]+\\bin(\\x64)?$")


@operation("Machine variables")
def variables(values: Mapping[str, Any] | None = None) -> Commands:
    r"""Set machine variables, and leave all others as they are.

    + values: the stack's `variables`: a string is the whole value, a list is entries to contain, None removes

    **Example:** `env.variables({"MKL_THREADING_LAYER": "GNU", "PATH": [r"C:\Tools"]})`
    """
    return converge(lambda target: [_Variables(target)], given(variables=values))


@dataclass(frozen=True)
class _Variables(Resource):
    target: Target

    def changes(self, machine: Machine) -> list[Change]:
        changes = [_describe(*difference) for difference in self._differences(machine)]
        if read_record(machine, installers.PATH_RECORD, installers.PathRecord):
            changes.append(
                Change(
                    "variable PATH", "checked", "unchecked", "a run ended before it could check what an installer did"
                )
            )
        return changes

    def needs(self, machine: Machine) -> Iterator[Need]:
        changed = {name.upper(): new.value if new else "" for name, _, new, _ in self._differences(machine)}
        if proxies := {
            name: value for name, value in changed.items() if name.endswith("_PROXY") or name.startswith("PIP_")
        }:
            yield NewProxy(proxies)

    def apply(self, machine: Machine) -> None:
        installers.restore_path(machine)
        updates = [
            {"name": name, "before": now and now.value, "value": new and new.value, "expand": bool(new and new.expand)}
            for name, now, new, _ in self._differences(machine)
        ]
        machine.change("set_variables", variables=updates)

    def _differences(self, machine: Machine) -> Iterator[tuple[str, Variable | None, Variable | None, bool]]:
        """For each variable that differs: its name, what it is, what it should be, and whether it is a list."""
        current = MachineEnvironment.read(machine)
        wanted: dict[str, tuple[str, models.Variable]] = {}
        if default := self.target.plan.default_cuda:
            wanted["CUDA_PATH"] = "CUDA_PATH", models.Text(value=self.target.toolkit_root(machine, default))
            wanted["PATH"] = "Path", []
        wanted |= {name.upper(): (name, value) for name, value in self.target.plan.variables.items()}
        for key, (name, value) in wanted.items():
            now = current.get(key)
            name = now.name if now else name
            new = None
            if isinstance(value, list):
                text = self._list_value(machine, key, now.value if now else "", value)
                expands = now.expand if now else key == "PATH" or "%" in text
                new = Variable.model_construct(name=name, value=text, expand=expands) if text or now else None
            elif value:
                new = Variable.model_construct(name=name, value=value.value, expand=value.expand)
            if new and len(new.value) > MAX_VARIABLE:
                raise HostError(
                    f"{name} would be over Windows' limit of {MAX_VARIABLE:,} characters. Take entries out of it."
                )
            if new != now:
                yield name, now, new, isinstance(value, list)

    def _list_value(self, machine: Machine, name: str, value: str, entries: list[str]) -> str:
        current, windows = MachineEnvironment.read(machine), Windows.read(machine)

        def key(entry: str) -> str:
            return lists.plain_key(expand(entry, current, windows))

        default = self.target.plan.default_cuda
        if name != "PATH" or default is None:
            return lists.containing(value, entries, key)
        own = self.target.toolkit_path(machine, default)
        roots = tuple(f"{toolkit.root.lower()}\\bin" for toolkit in CudaToolkits.read(machine).values())
        # The stack's own order may put another toolkit first. The default wins, and a second pass settles it.
        for _ in range(2):
            for folder in reversed(own):
                value = lists.containing(value, [folder], key)
            value = lists.containing(value, entries, key)
            value = lists.preceding(
                value, own, lambda entry: entry.startswith(roots) or bool(_TOOLKIT.search(entry)), key
            )
        return value


def _describe(name: str, now: Variable | None, new: Variable | None, is_list: bool) -> Change:
    def show(variable: Variable | None) -> str:
        if variable is None:
            return "absent"
        kind = " (REG_EXPAND_SZ)" if now and new and variable.expand and now.expand != new.expand else ""
        return "(hidden)" if is_secret(name) else variable.value + kind

    message = "is not set" if now is None else "is set, and is not wanted" if new is None else "differs"
    diff = None
    if is_list and now and new and not is_secret(name):
        missing = [entry for entry in new.value.split(";") if entry not in now.value.split(";")]
        message = f"lacks {'; '.join(missing)}" if missing else "has its entries in the wrong order"
        diff = text_diff(now.value.replace(";", "\n"), new.value.replace(";", "\n"))
    return Change(f"variable {name.upper()}", show(new), show(now), message, diff)
