"""Plans the compiler, conda and R."""

from collections.abc import Callable, Iterable, Mapping

from wingpu import versions
from wingpu.catalog.models import Catalog, Installer
from wingpu.catalog.plan import CondaPlan, Download, MsvcPlan
from wingpu.errors import HostError, StackError
from wingpu.stack.models import Conda, Installable, Msvc
from wingpu.versions import Span

Downloader = Callable[[str, Installer | None, Installable | None], Download]


def toolset_options(wanted: Msvc | None, windows: str | None, catalog: Catalog) -> list[str]:
    """The toolsets that "msvc" could mean, newest first. A year stands for all of that product's."""
    version = wanted.version if wanted else None
    named = [
        t for t, entry in catalog.msvc.items() if version in (None, entry.product) or versions.minor(version or "") == t
    ]
    if not named and version:
        if versions.numbers(version)[0] != 14:
            products = sorted({entry.product for entry in catalog.msvc.values()})
            raise StackError(
                f'There is no MSVC {version}. Give "msvc" one of {", ".join(products)}, or a toolset such as "14.39".'
            )
        return [versions.minor(version)]
    fitting = [toolset for toolset in named if _runs_on(catalog.msvc[toolset], windows)]
    if not fitting:
        raise HostError(
            f'MSVC {version} needs Windows {catalog.msvc[named[0]].windows[0]} or later. Choose an older "msvc".'
        )
    return sorted(fitting, key=versions.numbers, reverse=True)


def plan_msvc(
    toolset: str, wanted: Msvc | None, limits: Iterable[Span], catalog: Catalog, download: Downloader
) -> MsvcPlan:
    later = [known for known in catalog.msvc if versions.compare(known, toolset) >= 0]
    entry = catalog.msvc[min(later, key=versions.numbers) if later else max(catalog.msvc, key=versions.numbers)]
    accepts = (toolset, toolset)
    if not wanted or wanted.version in (None, entry.product):
        tens = [versions.numbers(t)[1] // 10 for t, other in catalog.msvc.items() if other.product == entry.product]
        spans = [
            (f"14.{min(tens) * 10}", f"14.{max(tens) * 10 + 9}"),
            *(s for s in limits if versions.within(toolset, s)),
        ]
        accepts = (max((s[0] for s in spans), key=versions.numbers), min((s[1] for s in spans), key=versions.numbers))
    components = tuple(dict.fromkeys([*entry.components, *(wanted.components if wanted else ())]))
    return MsvcPlan(toolset, entry.product, download('"msvc"', entry, wanted), components, entry.include, accepts)


def plan_conda(wanted: Conda, windows: str | None, catalog: Catalog, download: Downloader) -> CondaPlan:
    version, entry = pick_installer(wanted.distribution, catalog.conda[wanted.distribution], wanted, windows)
    return CondaPlan(
        wanted.distribution,
        version,
        download('"conda"', entry, wanted),
        wanted.root,
        wanted.accept_terms,
        bool(wanted.version),
    )


def pick_installer(
    title: str, entries: Mapping[str, Installer], wanted: Installable, windows: str | None
) -> tuple[str, Installer | None]:
    """The newest entry that is the wanted version and runs on this Windows."""
    named = [version for version in entries if versions.matches(version, wanted.version or "")]
    if not named:
        return wanted.version or "", None
    fitting = [version for version in named if _runs_on(entries[version], windows)]
    if not fitting:
        others = [version for version, entry in entries.items() if _runs_on(entry, windows)]
        instead = f" Nearest that works: version {max(others, key=versions.numbers)}." if others else ""
        raise HostError(
            f"{title} {named[0]} needs Windows {entries[named[0]].windows[0]} or later, not Windows {windows}.{instead}"
        )
    version = max(fitting, key=versions.numbers)
    return version, entries[version]


def _runs_on(entry: Installer, windows: str | None) -> bool:
    return windows is None or versions.within(versions.minor(windows), entry.windows)
