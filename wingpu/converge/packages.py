"""Compares an env's packages with its plan, or its lock. Pure."""

from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wingpu.artifacts.locks.file import LockedEnv, request_digest
from wingpu.artifacts.requirements import matches_spec, pip_requirements, satisfies
from wingpu.catalog.envs import requirement_of
from wingpu.catalog.plan import EnvPlan, FrameworkPlan
from wingpu.converge.changes import Change
from wingpu.facts.conda import EnvState
from wingpu.facts.records import Record
from wingpu.model.text import redact
from wingpu.stack.values import conda_name


class EnvNote(Record):
    """Kept inside the env, so that it goes when the env does."""

    made: bool = False
    request: str = ""
    # The packages that wingpu's own runs of conda and pip added, dependencies included.
    conda: list[str] = []
    pip: list[str] = []
    # The distributions that came inside conda packages.
    from_conda: list[str] = []
    # The distributions that someone else installed.
    foreign: list[str] = []
    # Identifies the file or URL that a distribution came from.
    sources: dict[str, str] = {}
    # The builds that were passed over because their index lacked them. Later runs need not ask again.
    lacking: list[str] = []


@dataclass
class Differences:
    conda: list[Change] = field(default_factory=list)
    pip: list[Change] = field(default_factory=list)
    # Dependencies that have gone. conda does not bring one back unless it is named.
    lost_conda: list[str] = field(default_factory=list)
    remove_conda: list[str] = field(default_factory=list)
    remove_pip: list[str] = field(default_factory=list)


def compare(
    env: EnvPlan, state: EnvState, note: EnvNote, locked: LockedEnv | None, sources: dict[str, str]
) -> Differences:
    comparison = _Comparison(env, state, note)
    if locked:
        comparison.conda_against_lock(locked)
    else:
        comparison.conda_against_plan()
    comparison.frameworks(sources)
    if locked:
        comparison.pip_against_lock(locked)
    else:
        comparison.pip_against_plan()
    return comparison.result


class _Comparison:
    def __init__(self, env: EnvPlan, state: EnvState, note: EnvNote) -> None:
        self.env, self.state, self.note = env, state, note
        self.result = Differences()
        self._reported: set[tuple[bool, str]] = set()
        # A dependency is missed only while the stack still asks for what brought it.
        self._same_request = note.request == request_digest(env)

    def conda_against_plan(self) -> None:
        installed = self.state.conda
        for spec in (f"python={self.env.python}", *self.env.packages):
            name = conda_name(spec)
            if not matches_spec(spec, installed.get(name)):
                self._add(self.result.conda, name, redact(spec), installed[name].version if name in installed else None)
        for name in self.note.conda if self._same_request else ():
            if name not in installed:
                self.result.lost_conda.append(name)
                self._add(self.result.conda, name, name, None)

    def conda_against_lock(self, locked: LockedEnv) -> None:
        installed = {name: f"{package.version} {package.build}" for name, package in self.state.conda.items()}
        for pin in locked.conda:
            if installed.pop(pin.name, None) != f"{pin.version} {pin.build}":
                found = self.state.conda.get(pin.name)
                self._add(
                    self.result.conda,
                    pin.name,
                    f"{pin.version} {pin.build}",
                    f"{found.version} {found.build}" if found else None,
                )
        for name, version in installed.items():
            self._extra(self.result.conda, self.result.remove_conda, name, version, name in self.note.conda)

    def frameworks(self, sources: dict[str, str]) -> None:
        installed = self.state.pip
        for name in self.env.unwanted:
            if name in installed:
                self._extra(self.result.pip, self.result.remove_pip, name, installed[name], name in self.note.pip)
        for framework in self.env.frameworks:
            if not framework.from_conda:
                self._framework(framework)
        for name, source in sources.items():
            if self.note.sources.get(name) != source:
                self.result.remove_pip += [name] if name in installed and name not in self.result.remove_pip else []
                self._add(self.result.pip, name, "the file that the stack names", installed.get(name))

    def _framework(self, framework: FrameworkPlan) -> None:
        installed, name = self.state.pip, framework.package
        wanted = framework.build
        version = installed.get(name)
        wrong = [rival for rival in framework.rivals if rival in installed]
        if version and framework.index and version.partition("+")[2] != framework.index and not framework.download:
            wrong.append(name)
        if wrong:
            # Rival builds share their files, so taking one away breaks the other.
            self.result.remove_pip += [
                n for n in dict.fromkeys([*wrong, name, *framework.companions]) if n in installed
            ]
            actual = ", ".join(f"{rival} {installed[rival]}" for rival in wrong)
            kind = "a CPU build" if "cpu" in actual or not ("cu" in actual or "gpu" in actual) else "another build"
            self._add(self.result.pip, name, wanted, actual, f"{kind} ({actual}) stands in place of {wanted}")
            self._reported.update((False, rival) for rival in wrong)
        elif not satisfies(version, Requirement(requirement_of(framework))):
            self._add(self.result.pip, name, wanted, version)

    def pip_against_plan(self) -> None:
        for requirement in pip_requirements(self.env):
            name = canonicalize_name(requirement.name)
            if not satisfies(self.state.pip.get(name), requirement):
                self._add(self.result.pip, name, redact(str(requirement)), self.state.pip.get(name))
        for dependency in self.note.pip if self._same_request else ():
            if dependency not in self.state.pip and dependency not in self.env.unwanted:
                self._add(self.result.pip, dependency, dependency, None)

    def pip_against_lock(self, locked: LockedEnv) -> None:
        installed = dict(self.state.pip)
        for pin in locked.pip:
            version = installed.pop(pin.name, None)
            if not satisfies(version, Requirement(f"{pin.name}=={pin.version}")):
                self._add(self.result.pip, pin.name, pin.version, version)
        expected = {*self.note.from_conda, *self.note.sources, *map(canonicalize_name, self.state.conda)}
        for name in installed.keys() - expected:
            self._extra(self.result.pip, self.result.remove_pip, name, installed[name], name in self.note.pip)

    def _add(
        self,
        changes: list[Change],
        name: str,
        expected: str,
        actual: str | None,
        message: str = "",
        remedy: str | None = None,
    ) -> None:
        key = (changes is self.result.conda, name)
        if key not in self._reported:
            self._reported.add(key)
            message = message or (f"is {actual}, and should be {expected}" if actual else f"{expected} is missing")
            changes.append(
                Change(f'env "{self.env.name}" package {name}', expected, actual or "absent", message, remedy=remedy)
            )

    def _extra(self, changes: list[Change], removals: list[str], name: str, version: str, is_ours: bool) -> None:
        removals += [name] if is_ours and name not in removals else []
        remedy = None if is_ours else "wingpu did not install it, so it stays. Uninstall it, or add it to the stack."
        self._add(changes, name, "absent", version, f"{version} is installed, and is not wanted.", remedy)
