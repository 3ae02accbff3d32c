"""Lists the combinations of framework builds, Python, CUDA and cuDNN that could meet a wish."""

import difflib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from wingpu.catalog.models import Build, Catalog, Cuda, Cudnn
from wingpu.catalog.plan import build_name
from wingpu.model import versions
from wingpu.model.errors import StackError
from wingpu.model.text import shortened
from wingpu.stack import models as stack

MAX_COMBINATIONS = 20_000


@dataclass(frozen=True)
class Wish:
    """What an env, MXNet or the machine's default toolkit asks for. None is left to the resolver."""

    subject: str
    frameworks: Mapping[str, str | None] = field(default_factory=dict)
    python: str | None = None
    cuda: stack.Cuda | None = None
    cudnn: stack.Cudnn | None = None
    backend: str | None = None
    env: str | None = None
    # The machine's defaults, which are preferred where they fit.
    default_cuda: str | None = None
    default_cudnn: stack.Cudnn | None = None
    # Builds that their index does not have. A framework with no version passes over them.
    lacking: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Pick:
    name: str
    title: str
    version: str
    build: Build
    derived: bool = False
    is_newer: bool = False

    def __str__(self) -> str:
        return f"{self.title} {self.version}" + (f" ({self.build.index})" if self.build.index else "")


@dataclass(frozen=True)
class CudnnPick:
    version: str
    entry: Cudnn | None
    wanted: stack.Cudnn | None


@dataclass(frozen=True)
class Candidate:
    picks: tuple[Pick, ...]
    cuda: str | None
    cudnn: CudnnPick | None

    @property
    def compiles(self) -> bool:
        return any(pick.build.compiler for pick in self.picks)

    @property
    def toolkit_users(self) -> list[Pick]:
        return [pick for pick in self.picks if pick.build.cuda and pick.build.toolkit]


def combinations(wish: Wish, catalog: Catalog) -> list[tuple[Pick, ...]]:
    """A build of each framework, in every way. Those that cannot agree are left out if any can."""
    found = list(itertools.islice(_builds(wish, catalog), MAX_COMBINATIONS + 1))
    if len(found) > MAX_COMBINATIONS:
        raise StackError(f"{wish.subject} leaves too much open. Give versions for its frameworks.")
    if wish.lacking:
        found = [picks for picks in found if not any(_is_lacking(pick, wish) for pick in picks)] or found
    return [picks for picks in found if _can_agree(picks)] or found


def candidates(wish: Wish, picks: tuple[Pick, ...], catalog: Catalog) -> Iterator[Candidate]:
    for cuda in _toolkits(wish, Candidate(picks, None, None), catalog):
        for cudnn in cudnn_options(wish, picks, cuda, catalog):
            yield Candidate(picks, cuda, cudnn)


def _is_lacking(pick: Pick, wish: Wish) -> bool:
    name = build_name(canonicalize_name(pick.build.package or pick.name), pick.version, pick.build.index)
    return name in wish.lacking and not wish.frameworks.get(pick.name)


def _can_agree(picks: tuple[Pick, ...]) -> bool:
    for key in ("python", "cuda"):
        builds = [p.build for p in picks if not p.is_newer and (key == "python" or p.build.toolkit)]
        spans = [span for build in builds if (span := getattr(build, key)) and key not in build.unconfirmed]
        if any(versions.compare(first[0], second[1]) > 0 for first in spans for second in spans):
            return False
    return True


def cuda_facts(version: str, catalog: Catalog) -> Cuda:
    """The entry of a version, or of the nearest one before it."""
    earlier = [known for known in catalog.cuda if versions.compare(known, version) <= 0]
    known = max(earlier, key=versions.numbers) if earlier else min(catalog.cuda, key=versions.numbers)
    return catalog.cuda[known]


def _builds(wish: Wish, catalog: Catalog) -> Iterator[tuple[Pick, ...]]:
    choices = [_picks(name, version, wish, catalog) for name, version in wish.frameworks.items()]
    for picks in itertools.product(*choices):
        yield from _with_requirements(picks, catalog)


def _with_requirements(picks: tuple[Pick, ...], catalog: Catalog) -> Iterator[tuple[Pick, ...]]:
    named = {pick.name for pick in picks}
    missing = [(name, span) for pick in picks for name, span in pick.build.requires.items() if name not in named]
    if not missing:
        yield picks
        return
    name, span = missing[0]
    framework = catalog.framework[name]
    fitting = [
        Pick(name, framework.title, min(build.versions[1], span[1], key=_as_ceiling), build, derived=True)
        for build in framework.build.values()
        if versions.compare(build.versions[1], span[0]) >= 0 and versions.compare(build.versions[0], span[1]) <= 0
    ]
    if not fitting:
        yield picks
    for pick in fitting:
        yield from _with_requirements((*picks, pick), catalog)


def _as_ceiling(version: str) -> tuple[float, ...]:
    return (*versions.numbers(version), float("inf"))


def _picks(name: str, version: str | None, wish: Wish, catalog: Catalog) -> list[Pick]:
    framework = catalog.framework.get(name)
    if framework is None or (framework.language != "python" and wish.env):
        names = [known for known, entry in catalog.framework.items() if entry.language == "python"]
        near = difflib.get_close_matches(name, names, n=1)
        hint = f'Did you mean "{near[0]}"?' if near else f"It knows {', '.join(sorted(names))}."
        raise StackError(
            f'{wish.subject}: the catalog has no Python framework "{shortened(name, 60)}". {hint} '
            'Other packages go under "pip" or "packages".'
        )
    builds = list(framework.build.values())
    picks = []
    for build in builds:
        top = build.versions[1]
        if version is None:
            picks.append(Pick(name, framework.title, top, build))
        elif versions.within(version, build.versions):
            picks.append(Pick(name, framework.title, top if top.startswith(f"{version}.") else version, build))
    if picks or version is None:
        return picks
    newest = max((build.versions[1] for build in builds), key=_as_ceiling)
    if versions.compare(version, newest) < 0:
        spans = sorted({build.versions for build in builds}, key=lambda span: versions.numbers(span[0]))
        raise StackError(
            f"{wish.subject}: the catalog has no {framework.title} {version}. It has "
            f"{', '.join(map(versions.show, spans))}. Choose one, or add a build in a catalog file of your own."
        )
    if framework.ended:
        raise StackError(
            f"{wish.subject}: {framework.title} {version} cannot use a GPU here: {framework.ended}.\n"
            f'  Nearest that works: "{name}": "{newest}".'
        )
    return [Pick(name, framework.title, version, b, is_newer=True) for b in builds if b.versions[1] == newest]


def _toolkits(wish: Wish, bare: Candidate, catalog: Catalog) -> list[str | None]:
    users = bare.toolkit_users
    if not users and (bare.picks or not (wish.cuda or wish.cudnn)):
        return [None]
    if wish.cuda and wish.cuda.version:
        return [wish.cuda.version]
    spans = [pick.build.cuda for pick in users if pick.build.cuda]
    # Versions that only some users accept stay in, so that a refusal can name the two that conflict.
    fitting = [v for v in catalog.cuda if all(versions.within(v, span) for span in spans)]
    return [*(fitting or [v for v in catalog.cuda if any(versions.within(v, span) for span in spans)] or catalog.cuda)]


def cudnn_options(wish: Wish, picks: tuple[Pick, ...], cuda: str | None, catalog: Catalog) -> list[CudnnPick | None]:
    spans = [pick.build.cudnn for pick in picks if pick.build.cudnn]
    if cuda is None or not (spans or wish.cudnn):
        return [None]
    entries = [entry for entry in catalog.cudnn.values() if versions.within(cuda, entry.cuda)]

    def named(wanted: stack.Cudnn) -> list[CudnnPick | None]:
        version = wanted.version or ""
        found = [entry for entry in entries if versions.compare(entry.version, version) == 0]
        if wanted.source and version:
            return [CudnnPick(version, found[-1] if found else None, wanted)]
        picks: list[CudnnPick | None] = [CudnnPick(max(e.version, version, key=len), e, wanted) for e in found]
        return picks or [CudnnPick(version or (spans[0][0] if spans else "0"), None, wanted)]

    if wish.cudnn:
        return named(wish.cudnn)
    default = named(wish.default_cudnn) if wish.default_cudnn and wish.default_cuda in (None, cuda) else []
    return default + [CudnnPick(entry.version, entry, None) for entry in entries] or [
        CudnnPick(spans[0][0], None, None)
    ]
