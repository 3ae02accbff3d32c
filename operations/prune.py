"""What wingpu made for the stack, and the stack no longer names."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wingpu.adapter.operation import operation
from wingpu.engine.compare import Compared, compare_each
from wingpu.engine.host import HostRun
from wingpu.engine.kinds import Call, Kind, Resource, all_kinds
from wingpu.facts.files import total_size
from wingpu.facts.ledger import LEDGER
from wingpu.facts.snapshot import Snapshot
from wingpu.model.claims import Claim
from wingpu.model.differences import Accepted, Difference, LeftOver
from wingpu.model.errors import HostError, StackError
from wingpu.model.ids import ResourceId
from wingpu.model.text import shortened
from wingpu.remote.messages import ScriptError
from wingpu.target.target import Target

# What uses a thing goes before that thing.
_ORDER = ["shortcuts", "envs", "files", "folders", "cudnn", "cuda", "software", "windows", "registry", "variables"]
_NEEDED_BY_ENVS = ("cudnn", "cuda")


@operation("Left-overs")
def left_overs() -> Call:
    """List what the stack no longer names or, with the stack's `prune` or `--data prune=true`, take it away.

    **Example:** `prune.left_overs()`
    """
    return Call(Pruning())


@dataclass
class _Undoing:
    call: Call
    claims: list[Claim] = field(default_factory=list)

    def differences(self, host: HostRun) -> list[tuple[Compared, Difference]]:
        found = [(each, result) for each in compare_each(host, self.call) for result in each.results]
        plain = [(each, result.difference if isinstance(result, Accepted) else result) for each, result in found]
        return [(each, result) for each, result in plain if isinstance(result, Difference)]


class Pruning(Kind):
    """Each left-over is undone by the operation that made it, as if the stack said `"present": False`."""

    key, line = "prune", "prune.left_overs()"

    def declare(self, target: Target, seen: Snapshot) -> list[Resource]:
        return []

    def parts(self, host: HostRun, call: Call) -> Iterator[Call]:
        envs: list[_Undoing] = []
        for undoing in _undoings(host, call) if host.checked.stack.prune else ():
            if undoing.call.kind.key in _NEEDED_BY_ENVS and any(_stays(host, env) for env in envs):
                continue
            envs += [undoing] if undoing.call.kind.key == "envs" else []
            yield undoing.call

    def conclude(self, host: HostRun, call: Call, target: Target) -> None:
        if not host.checked.stack.prune:
            found = [(undoing, undoing.differences(host)) for undoing in _undoings(host, call)]
            host.journal.left_over = [_left_over(host, differences) for _, differences in found if differences]
        elif host.is_executing:
            undone = [undoing for undoing in _undoings(host, call) if not undoing.differences(host)]
            # PATH has a claim for as long as the stack has any entry in it.
            keys = [claim.key for undoing in undone for claim in undoing.claims if not claim.details.get("added")]
            if keys:
                writer = host.writer()
                writer.release(*map(ResourceId, keys))
                writer.flush()


def _undoings(host: HostRun, call: Call) -> list[_Undoing]:
    if host.checked.names_nothing:
        claims = host.observe(call, host.target(call), lambda seen: seen.read(LEDGER).claims.values())
        if any(claim.scope == "stack" for claim in claims):
            _note(host, 'what is left over, since the stack names nothing. If you mean that, add "envs": {} to it.')
        return []
    targets = [host.target(call)]
    # An operation with arguments claims nothing that it finds right, and may still want it.
    for other in (other for other in host.journal.calls if other.arguments is not None):
        with contextlib.suppress(HostError, StackError):
            targets.append(host.target(other))
    undoings: dict[str, _Undoing] = {}
    for kind, claim, keys in host.observe(call, targets[0], lambda seen: list(_releases(targets, seen))):
        undoings.setdefault(repr(keys), _Undoing(Call(kind(), keys, is_pruning=True))).claims.append(claim)
    return [undoing for undoing in undoings.values() if _is_sound(host, undoing)]


def _note(host: HostRun, text: str) -> None:
    if text not in host.journal.unchecked:
        host.journal.unchecked.append(text)


def _is_sound(host: HostRun, undoing: _Undoing) -> bool:
    """A damaged claim owns nothing. As a wrong stack, it would stop the run for every host."""
    try:
        with contextlib.suppress(HostError):
            host.target(undoing.call)
    except StackError:
        key = shortened(undoing.claims[0].key, 200)
        _note(host, f"whether {key} is left over, since its claim in the ledger is damaged.")
        return False
    return True


def _releases(targets: Sequence[Target], seen: Snapshot) -> Iterator[tuple[type[Kind], Claim, Mapping[str, Any]]]:
    # A folder's claim sorts after those of the folders inside it.
    claims = sorted(
        (c for c in seen.read(LEDGER).claims.values() if c.scope == "stack"), key=lambda c: c.key, reverse=True
    )
    for kind in sorted((kind for kind in all_kinds() if kind.key in _ORDER), key=lambda kind: _ORDER.index(kind.key)):
        for claim in claims:
            if keys := kind.release(claim, targets, seen):
                yield kind, claim, keys


def _stays(host: HostRun, env: _Undoing) -> bool:
    """While only looking, an env that a deploy would remove counts as gone."""
    return any(host.is_executing or not compared.steps for compared, _ in env.differences(host))


def _left_over(host: HostRun, differences: Sequence[tuple[Compared, Difference]]) -> LeftOver:
    compared, first = differences[0]
    paths = [found.id.name for _, found in differences if found.id.kind == "file"]
    try:
        paths += host.observe(compared.call, compared.target, compared.resource.footprint)
        size = host.machine.read(total_size(paths)) if paths else None
    except ScriptError:
        size = None
    more = f" and {len(differences) - 1} more" if len(differences) > 1 else ""
    return LeftOver(
        first.resource + more + (f", which {first.message}" if first.resource == "variable PATH" else ""), size
    )
