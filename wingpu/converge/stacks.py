"""Finds each host's stack in a pyinfra inventory, and checks all of them before anything is changed."""

import difflib
import functools
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyinfra.api import Host, Inventory

from wingpu.artifacts.locks.file import Lock, read_lock
from wingpu.catalog.load import load_catalog
from wingpu.catalog.models import Catalog
from wingpu.catalog.plan import Hardware, Plan
from wingpu.catalog.resolve import resolve
from wingpu.model.errors import StackError
from wingpu.model.text import names_text
from wingpu.stack.merge import Layer, merge
from wingpu.stack.models import Stack
from wingpu.stack.parse import parse_stack
from wingpu.stack.templates import render

# An operation that is given its own arguments takes only these from the host's stack.
SITE_KEYS = ("mirror", "catalog", "reboot", "verify")


@dataclass(frozen=True, eq=False)
class Checked:
    """A stack that is right as far as can be told without a host. Hosts with equal stacks share one."""

    stack: Stack
    catalog: Catalog
    project: Path
    # The bytes of each file that the stack wants present.
    contents: Mapping[str, bytes]
    lock: Lock | None = None

    @functools.lru_cache(maxsize=256)  # noqa: B019
    def plan(self, hardware: Hardware | None) -> Plan:
        return resolve(self.stack, self.catalog, hardware)


def check(stack: Stack, project: Path, origin: str, lock: Lock | None = None) -> Checked:
    try:
        catalog = load_catalog([project / Path(name).expanduser() for name in stack.catalog])
        contents = {path: render(path, file, project) for path, file in stack.files.items() if file.present}
        checked = Checked(stack, catalog, project, contents, lock)
        checked.plan(None)
    except StackError as error:
        hint = " For the sandbox's hosts, first run: wingpu sandbox up" if ".sandbox" in str(error) else ""
        raise StackError(f"{origin}: {error}{hint}") from None
    return checked


class Stacks:
    def __init__(self, inventory: Inventory, project: Path) -> None:
        self._inventory = inventory
        self._project = project
        self._parsed: dict[int, tuple[object, Stack]] = {}
        self._checked: dict[str, Checked] = {}
        self._of_host: dict[str, Checked] = {}

    @functools.cached_property
    def _lock(self) -> Lock | None:
        return read_lock(self._project)

    def of(self, host: Host, given: Mapping[str, Any] | Stack | None = None) -> Checked:
        """The host's stack or, with `given`, those keys in its place."""
        if given is None:
            if host.name not in self._of_host:
                layers = list(self._layers(host))
                self._of_host[host.name] = self._check(
                    merge(layers), " with ".join(layer.origin for layer in layers), self._lock
                )
            return self._of_host[host.name]
        if isinstance(given, Stack):
            given = {key: getattr(given, key) for key in given.model_fields_set}
        site = self.of(host).stack
        keys = (*SITE_KEYS, "conda", "msvc") if "envs" in given else SITE_KEYS
        inherited = {key: getattr(site, key) for key in keys if key in site.model_fields_set}
        return self._check(
            parse_stack({**inherited, **given}, "the operation's arguments"), "the operation's arguments", None
        )

    def check_all(self, hosts: Iterable[Host]) -> None:
        problems: dict[str, list[str]] = {}
        for host in hosts:
            try:
                self.of(host)
            except StackError as error:
                problems.setdefault(str(error), []).append(host.name)
        if problems:
            raise StackError("\n".join(f"{text}\n  Hosts: {names_text(names)}" for text, names in problems.items()))

    def _check(self, stack: Stack, origin: str, lock: Lock | None) -> Checked:
        key = f"{stack!r} {lock is None}"
        if key not in self._checked:
            self._checked[key] = check(stack, self._project, origin, lock)
        return self._checked[key]

    def _layers(self, host: Host) -> Iterable[Layer]:
        sources = [("group_data/all.py", 0, self._inventory.get_data())]
        groups = [group for group in dict.fromkeys(host.groups) if group != "all"]
        sources += [(f"group_data/{group}.py", 1, self._inventory.get_group_data(group)) for group in groups]
        sources.append(("the host's own data", 2, host.host_data))
        for origin, rank, data in sources:
            if "stack" in data:
                value = data["stack"]
                if id(value) not in self._parsed:
                    self._parsed[id(value)] = value, parse_stack(value, origin)
                yield Layer(origin, rank, self._parsed[id(value)][1])
            elif near := [key for key in data if difflib.get_close_matches(key.lower(), ["stack"], cutoff=0.79)]:
                raise StackError(f'{origin} sets "{near[0]}". Did you mean "stack"?')
        self._refuse_misspelt_file(groups)

    @functools.cached_property
    def _group_files(self) -> set[str]:
        return {path.stem for path in (self._project / "group_data").glob("*.py")}

    def _refuse_misspelt_file(self, groups: list[str]) -> None:
        unused = {name.lower(): name for name in self._group_files - set(self._inventory.groups)}
        for group in set(groups) - self._group_files:
            near = difflib.get_close_matches(group.lower(), unused, n=1, cutoff=0.8)
            # Groups such as room1 and room2 differ on purpose.
            numbered = near and all(name[-1].isdigit() for name in (group, near[0])) and group[-1] != near[0][-1]
            if near and not numbered:
                raise StackError(
                    f'The group "{group}" has no file in group_data, and group_data/{unused[near[0]]}.py has no group. '
                    f"Give the two the same name or, if they differ on purpose, add an empty group_data/{group}.py."
                )


_stacks: weakref.WeakKeyDictionary[Inventory, Stacks] = weakref.WeakKeyDictionary()


def stacks_of(inventory: Inventory, project: str | Path | None) -> Stacks:
    if inventory not in _stacks:
        _stacks[inventory] = Stacks(inventory, Path(project or Path.cwd()))
    return _stacks[inventory]
