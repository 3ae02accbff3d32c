"""Config files, at one path or in every profile."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wingpu.adapter.operation import operation
from wingpu.engine import textfiles
from wingpu.engine.kinds import Call, Kind, Resource, given
from wingpu.engine.needs import Need, Room
from wingpu.engine.ownership import RESTORED, lost_backups, without_its_backup
from wingpu.engine.textfiles import TextFile
from wingpu.engine.writer import Writer
from wingpu.facts.files import Located, config_files, file_states
from wingpu.facts.ledger import LEDGER
from wingpu.facts.snapshot import Snapshot
from wingpu.model.claims import Claim
from wingpu.model.differences import Action, Finding, Result, Step
from wingpu.model.ids import ResourceId
from wingpu.remote.queries import Query
from wingpu.target.stacks import Checked
from wingpu.target.target import Target


@operation("Config files")
def files(files: Mapping[str, Any] | None = None) -> Call:
    """Write files from templates or content, keeping a backup of what they replace.

    + files: the stack's `files`. A destination under `~/` means every profile, and the Default profile.

    **Example:** `config.files({"~/.keras/keras.json": {"template": "keras.json.j2", "values": {"backend": "theano"}}})`
    """
    return Call(ConfigFiles(), given(files=files))


class ConfigFiles(Kind):
    key, line = "files", "config.files()"

    @staticmethod
    def queries(checked: Checked) -> list[Query[Any]]:
        return [_states(checked)] if checked.stack.files else []

    def declare(self, target: Target, seen: Snapshot) -> list[Resource]:
        return [Files(target.checked)] if target.stack.files else []


@dataclass(frozen=True)
class Files(Resource):
    """They change together, so that a file for every profile travels once. Each has a claim of its own."""

    checked: Checked
    id = ResourceId("file", title="files")

    def diff(self, seen: Snapshot, owned: Claim | None) -> Iterator[Result]:
        unwanted = []
        for found in seen.read(_states(self.checked)):
            if found.state is None:
                continue
            file = _text_file(self.checked, found.destination, found.path, found.profile)
            if not self.checked.stack.files[found.destination].present:
                unwanted += [file] if found.state.exists else []
            elif result := textfiles.compare(seen, file, found.state):
                yield result
        yield from _removals(seen, unwanted)

    def needs(self, steps: Sequence[Step], seen: Snapshot) -> Iterator[Need]:
        yield from (Room("files", step.change.file.path, 0) for step in steps if step.action is Action.CREATE)

    def apply(self, steps: Sequence[Step], host: Writer) -> None:
        textfiles.write(host, [step.change for step in steps if step.action is not Action.DELETE])
        if removals := [step for step in steps if step.action is Action.DELETE]:
            host.remove_files([step.change for step in removals])
            host.release(*(step.id for step in removals))


@functools.lru_cache(256)
def _states(checked: Checked) -> Query[list[Located]]:
    return config_files([_text_file(checked, path, path, None).question() for path in checked.stack.files])


def _text_file(checked: Checked, destination: str, path: str, profile: str | None) -> TextFile:
    file = checked.stack.files[destination]
    # An unwanted file is read only once it is known to be ours.
    return TextFile(path, checked.contents.get(destination, b""), profile, file.overwrite and file.present)


def _removals(seen: Snapshot, files: Sequence[TextFile]) -> Iterator[Result]:
    claims = {file: claim for file in files if (claim := seen.read(LEDGER).claim(file.id)) and claim.files}
    asked = [{"path": file.path, "root": file.profile, "to_change": True} for file in claims]
    states = dict(zip(claims, seen.read(file_states(asked)) if asked else [], strict=True))
    lost = lost_backups(seen, (claim.files[0] for claim in claims.values()))
    message = "is there, and is not wanted."
    for file in files:
        placed, state = (claims[file].files[0], states[file]) if file in claims else (None, None)
        if state and (finding := textfiles.obstructed(file, state, None)):
            yield finding
        elif placed and state and placed.holds(state.sha256):
            leaving = placed.leaving(state.sha256).model_copy(update={"profile": file.profile})
            claim, after = Claim.on(file.id, owned=True, files=(leaving,)), RESTORED if placed.backup else None
            step = Step(
                file.id, Action.DELETE, before="present", after=after, message=message, change=leaving, claim=claim
            )
            yield without_its_backup(file.id, "present", placed) if placed in lost else step
        else:
            remedy = "wingpu did not write it, so it stays. Delete it by hand, or take it out of the stack."
            if placed and placed.written:
                remedy = "Someone has edited it since wingpu wrote it, so it stays. Delete it by hand."
            yield Finding(file.id, before="present", after=None, message=message, remedy=remedy)
