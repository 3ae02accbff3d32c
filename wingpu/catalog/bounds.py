"""The least that can speak against a combination of builds, worked out from each build alone.

Four frameworks with no versions make over ten thousand combinations. With this bound, few need judging in full.
"""

import dataclasses
from collections.abc import Callable, Iterable

from wingpu.catalog import rules
from wingpu.catalog.candidates import Candidate, Pick, Wish, combinations, cudnn_options
from wingpu.catalog.models import Catalog
from wingpu.catalog.rules import Conflict, Setting

# One refusal outweighs any number of warnings.
REFUSAL = 1000
# So few combinations are quicker to judge than to bound.
FEW = 40
# A cost for each Python, or for each CUDA.
Row = list[int]


def cost(found: Iterable[Conflict]) -> int:
    """The weight as one number, which can be summed. Twin cards give a conflict twice, and it counts once."""
    refusals, warnings = rules.weight(set(found))
    return refusals * REFUSAL + warnings


def with_bounds(wish: Wish, setting: Setting, catalog: Catalog) -> list[tuple[tuple[Pick, ...], int]]:
    """Each combination of builds, and a cost that none of its candidates is under."""
    found = combinations(wish, catalog)
    if len(found) <= FEW:
        return [(picks, 0) for picks in found]
    bounds = Bounds(wish, setting, catalog)
    return [(picks, bounds.least(picks)) for picks in found]


class Bounds:
    def __init__(self, wish: Wish, setting: Setting, catalog: Catalog) -> None:
        self._wish, self._setting, self._catalog = wish, setting, catalog
        self._pythons = rules.python_options(wish, setting, catalog) if wish.env else []
        self._cudas = [wish.cuda.version] if wish.cuda and wish.cuda.version else list(catalog.cuda)
        self._of_python = [cost(rules.against_python(python, setting, catalog)) for python in self._pythons]
        self._of_pick: dict[tuple[int, str], tuple[Row, Row]] = {}
        self._of_toolkit: dict[tuple[int, ...], Row] = {}

    def least(self, picks: tuple[Pick, ...]) -> int:
        bare, rows = Candidate(picks, None, None), [self._rows(pick) for pick in picks]
        by_python = [self._of_python, *(row for row, _ in rows)]
        by_cuda = [row for _, row in rows] + ([self._toolkit(picks)] if bare.toolkit_users else [])
        return cost(rules.against_frameworks(self._wish, bare)) + _cheapest(by_python) + _cheapest(by_cuda)

    def _rows(self, pick: Pick) -> tuple[Row, Row]:
        key = id(pick.build), pick.version
        if key not in self._of_pick:
            by_python = [cost(rules.against_python_for(pick, python)) for python in self._pythons]
            self._of_pick[key] = by_python, self._build(pick)
        return self._of_pick[key]

    def _build(self, pick: Pick) -> Row:
        wish, setting, catalog, bare = self._wish, self._setting, self._catalog, Candidate((pick,), None, None)
        if bare.toolkit_users:
            return self._on_each_cuda((pick,), lambda each: rules.against_build(wish, each, pick, setting, catalog))
        alone = rules.against_build(dataclasses.replace(wish, cuda=None), bare, pick, setting, catalog)
        return [cost(alone)] * len(self._cudas)

    def _toolkit(self, picks: tuple[Pick, ...]) -> Row:
        # Of all the picks, only these two bear on what speaks against a toolkit and its cuDNN.
        bearing = (*[p for p in picks if p.build.cudnn][:1], *[p for p in picks if p.build.compiler][:1])
        key = tuple(id(pick.build) for pick in bearing)
        if key not in self._of_toolkit:
            self._of_toolkit[key] = self._on_each_cuda(
                bearing or picks, lambda each: rules.against_toolkit(each, self._setting, self._catalog)
            )
        return self._of_toolkit[key]

    def _on_each_cuda(self, picks: tuple[Pick, ...], rule: Callable[[Candidate], Iterable[Conflict]]) -> Row:
        return [
            min(cost(rule(Candidate(picks, cuda, c))) for c in cudnn_options(self._wish, picks, cuda, self._catalog))
            for cuda in self._cudas
        ]


def _cheapest(rows: list[Row]) -> int:
    """The least sum, where all rows must take the same option."""
    return min(map(sum, zip(*rows, strict=True)), default=0)
