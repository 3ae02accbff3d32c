"""Picks the best candidate for a wish or, where none works, says why and what would."""

import bisect
import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from wingpu.catalog.bounds import REFUSAL, cost, with_bounds
from wingpu.catalog.candidates import Candidate, Pick, Wish, cuda_facts
from wingpu.catalog.models import Catalog
from wingpu.catalog.plan import Hardware
from wingpu.catalog.rules import Conflict, Judged, Setting, choose_python, judge, weight
from wingpu.model import versions
from wingpu.model.errors import StackError
from wingpu.stack.models import Installable

T = TypeVar("T", bound=Installable)
# How many combinations of builds a refusal explains.
EXPLAINED = 4


@dataclass(frozen=True)
class Outcome:
    wish: Wish
    best: Candidate
    conflicts: list[Conflict]
    # The best candidate of each combination of builds that was judged, best first.
    others: list[Judged]

    @property
    def works(self) -> bool:
        return all(conflict.soft for conflict in self.conflicts)


def search(wish: Wish, setting: Setting, hardware: Hardware | None, catalog: Catalog) -> Outcome:
    judged = list(_contenders(wish, setting, catalog))
    judged.sort(key=lambda pair: _merit(wish, pair[0], setting, hardware, catalog), reverse=True)
    judged.sort(key=lambda pair: weight(pair[1]))
    by_builds: dict[tuple[int, ...], Judged] = {}
    for candidate, found in judged:
        by_builds.setdefault(tuple(id(pick.build) for pick in candidate.picks), (candidate, found))
    return Outcome(wish, *judged[0], list(by_builds.values()))


def _contenders(wish: Wish, setting: Setting, catalog: Catalog) -> Iterator[Judged]:
    """Judges the combinations of equal versions together, the likeliest first, until no other could be better."""
    newest_first = sorted(with_bounds(wish, setting, catalog), key=lambda pair: _newness(pair[0]), reverse=True)
    groups = [list(alike) for _, alike in itertools.groupby(newest_first, lambda pair: _newness(pair[0]))]
    ranks: list[tuple[int, int]] = []
    for least, age in sorted((min(bound for _, bound in alike), age) for age, alike in enumerate(groups)):
        needed = 1 if ranks and ranks[0][0] < REFUSAL else EXPLAINED
        if len(ranks) >= needed and (least, age) > ranks[needed - 1]:
            return
        for picks, _ in groups[age]:
            judged = list(judge(wish, picks, setting, catalog))
            bisect.insort(ranks, (min(cost(found) for _, found in judged), age))
            yield from judged


def _newness(picks: tuple[Pick, ...]) -> tuple[int, list[tuple[int, ...]]]:
    return -sum(pick.derived for pick in picks), [versions.numbers(pick.version) for pick in picks]


def _merit(
    wish: Wish, candidate: Candidate, setting: Setting, hardware: Hardware | None, catalog: Catalog
) -> tuple[object, ...]:
    bundled = [pick.build.cuda[0] for pick in candidate.picks if pick.build.cuda and not pick.build.toolkit]
    cudas = [*bundled, candidate.cuda] if candidate.cuda else bundled
    facts = [cuda_facts(cuda, catalog) for cuda in cudas]
    installed = hardware or Hardware(())
    return (
        _newness(candidate.picks),
        candidate.cuda is not None and candidate.cuda == wish.default_cuda,
        candidate.cudnn is not None and candidate.cudnn.wanted is not None,
        sum((wish.env, pick.build.index) in installed.builds for pick in candidate.picks),
        candidate.cuda in installed.toolkits,
        not candidate.compiles,
        all(not setting.driver or versions.compare(setting.driver, f.full_driver or f.driver) >= 0 for f in facts),
        [versions.numbers(cuda) for cuda in cudas],
        candidate.cudnn is not None
        and any(versions.matches(candidate.cudnn.version, p.build.tested_cudnn or "0") for p in candidate.picks),
        candidate.cudnn is not None
        and candidate.cudnn.entry is not None
        and "url" not in candidate.cudnn.entry.unconfirmed,
        versions.numbers(candidate.cudnn.version) if candidate.cudnn else (),
    )


def refusal(outcome: Outcome, remedies: list[str]) -> str:
    least = weight(outcome.conflicts)[0]
    alike = [found for _, found in outcome.others if weight(found)[0] <= least + 1][:EXPLAINED]
    lines = list(dict.fromkeys(conflict.text for found in alike for conflict in found if not conflict.soft))
    remedy = (
        f"Nearest that works: {', or '.join(remedies)}." if remedies else "Nothing near it in the catalog works here."
    )
    return "\n  ".join([f"{outcome.wish.subject} cannot work:", *lines[:8], remedy])


def nearest(wish: Wish, setting: Setting, catalog: Catalog) -> list[str]:
    """The fewest changes to the wish's own keys that make it work."""
    loosenings = list(_loosenings(wish))
    found = [text for keys, loose in loosenings if (text := _suggest(wish, keys, loose, setting, catalog))]
    if found or len(loosenings) < 2:
        return found
    pinned = dataclasses.replace(wish, python=None, cuda=_open(wish.cuda), cudnn=_open(wish.cudnn))
    keys = [key for names, _ in loosenings for key in names]
    for loose in (pinned, dataclasses.replace(pinned, frameworks=dict.fromkeys(wish.frameworks))):
        if text := _suggest(wish, keys, loose, setting, catalog):
            return [text]
    return []


def _open(wanted: T | None) -> T | None:
    return type(wanted)() if wanted else None


def _loosenings(wish: Wish) -> Iterator[tuple[list[str], Wish]]:
    if wish.cudnn and wish.cudnn.version:
        yield ["cudnn"], dataclasses.replace(wish, cudnn=_open(wish.cudnn))
    if wish.cuda and wish.cuda.version:
        yield ["cuda"], dataclasses.replace(wish, cuda=_open(wish.cuda))
    if wish.python:
        yield ["python"], dataclasses.replace(wish, python=None)
    for name, version in wish.frameworks.items():
        if version:
            yield [name], dataclasses.replace(wish, frameworks={**wish.frameworks, name: None})


def _suggest(wish: Wish, keys: list[str], loose: Wish, setting: Setting, catalog: Catalog) -> str | None:
    try:
        hopeful = [picks for picks, least in with_bounds(loose, setting, catalog) if least < REFUSAL]
    except StackError:
        return None
    asked = {
        **wish.frameworks,
        "python": wish.python,
        "cuda": wish.cuda and wish.cuda.version,
        "cudnn": wish.cudnn and wish.cudnn.version,
    }
    options = []
    for candidate, found in (pair for picks in hopeful for pair in judge(loose, picks, setting, catalog)):
        if weight(found)[0] == 0:
            given = {pick.name: pick.version for pick in candidate.picks}
            given["python"] = choose_python(loose, candidate, setting, catalog)[0] if wish.env else ""
            bundled = [pick.build.cuda[0] for pick in candidate.picks if pick.build.cuda]
            given["cuda"] = candidate.cuda or next(iter(bundled), "")
            given["cudnn"] = candidate.cudnn.version if candidate.cudnn else ""
            changed = {key: given[key] for key in keys if given[key] and versions.compare(given[key], asked[key] or "")}
            distance = sum(abs(_position(value) - _position(asked[key] or "")) for key, value in changed.items())
            options.append((weight(found), len(changed), distance, changed))
    if not options:
        return None
    (_, doubts), _, _, changed = min(options, key=lambda option: option[:3])
    text = " with ".join(f'"{key}": "{value}"' for key, value in changed.items())
    return f"{text} (unconfirmed)" if text and doubts else text


def _position(version: str) -> int:
    major, minor = (*versions.numbers(version), 0, 0)[:2]
    return major * 100 + minor
