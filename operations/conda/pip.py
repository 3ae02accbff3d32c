"""An env's pip packages."""

from collections.abc import Iterator, Sequence

from wingpu.artifacts.locks.file import request_digest
from wingpu.engine.needs import Need, UnsignedCode
from wingpu.engine.writer import Writer
from wingpu.facts.ledger import LEDGER
from wingpu.facts.snapshot import Snapshot
from wingpu.model.differences import Action, Result, Step
from wingpu.target.target import unchecked_source

from .base import EnvPart
from .packages import part_of


class EnvPip(EnvPart):
    part = "packages"

    def diff_inside(self, seen: Snapshot) -> Iterator[Result]:
        for framework in self.env.frameworks:
            if framework.download and self.target.origin(seen, framework.download) is None:
                yield unchecked_source(part_of(self.env, f"package {framework.package}"), framework.download)
        found = self.differences(seen).pip
        yield from found
        if seen.read(LEDGER).is_unfinished(self.pip_mark) and not any(isinstance(item, Step) for item in found):
            yield Step(self.id, Action.UPDATE, before="unfinished", after="installed", message="pip was interrupted")

    def needs(self, steps: Sequence[Step], seen: Snapshot) -> Iterator[Need]:
        self.target.require_trust(seen, self.env)
        yield UnsignedCode()
        yield from self.pip_needs(seen, self.state(seen).pip)

    def apply(self, steps: Sequence[Step], host: Writer) -> None:
        before = self.state(host)
        note = before.parsed_note()
        removals = list(dict.fromkeys(name for step in steps if step.change for name in step.change.removes))
        # What an interrupted pip left may be half copied, and would pass for installed.
        known, was_interrupted = (
            {*note.pip, *note.from_conda, *note.foreign},
            host.read(LEDGER).is_unfinished(self.pip_mark),
        )
        suspects = [name for name in before.pip if name not in known] if was_interrupted else []
        note.foreign = sorted(before.pip.keys() - {*note.pip, *note.from_conda, *suspects})
        tools = self.tools(host)
        self.write_note(host, note)
        host.set_unfinished(self.pip_mark, True)
        tools.pip_install(removals, force=suspects)
        note.pip = sorted(self.state(host).pip.keys() - set(note.from_conda) - (set(note.foreign) - set(removals)))
        note.request, note.sources = request_digest(self.env), self.sources(host)
        hardware = self.target.plan.hardware
        note.lacking = sorted(build for env, build in (hardware.lacking if hardware else ()) if env == self.env.name)
        self.write_note(host, note)
        host.set_unfinished(self.pip_mark, False)
