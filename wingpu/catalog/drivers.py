"""Which driver a machine may end up with."""

from collections.abc import Sequence

from wingpu import versions
from wingpu.catalog.cards import KnownCard, runs_code_for
from wingpu.catalog.models import Catalog
from wingpu.catalog.plan import Hardware
from wingpu.errors import HostError
from wingpu.stack.models import Driver


def driver_options(
    wanted: Driver | None, cards: Sequence[KnownCard], hardware: Hardware, catalog: Catalog
) -> list[str]:
    """The drivers to plan with, the preferred first. It is never one below the present."""
    present = hardware.driver
    newest = newest_driver(cards, hardware.windows, catalog)
    if wanted and wanted.version not in (None, "auto"):
        version = wanted.version or ""
        if present and versions.compare(present, version) >= 0:
            return [present]
        known = [v for v in catalog.driver if versions.compare(v, version) == 0]
        version = max(known, key=versions.numbers, default=version)
        if reason := _unfit(version, cards, hardware.windows, catalog):
            instead = f' Nearest that works: "driver": "{newest}".' if newest else ""
            raise HostError(f"Driver {version} cannot be installed: {reason}.{instead}")
        return [version]
    if present:
        return [present, newest] if wanted and newest and versions.compare(newest, present) > 0 else [present]
    if newest is None:
        raise HostError(
            f"No driver in the catalog serves {' and '.join(card.name for card in cards)} on Windows "
            f'{hardware.windows}. Take a card out, or give "driver" a version and a "source".'
        )
    return [newest]


def newest_driver(cards: Sequence[KnownCard], windows: str, catalog: Catalog) -> str | None:
    fitting = [version for version in catalog.driver if not _unfit(version, cards, windows, catalog)]
    return max(fitting, key=versions.numbers, default=None)


def _unfit(version: str, cards: Sequence[KnownCard], windows: str, catalog: Catalog) -> str | None:
    entry = catalog.driver.get(version)
    if entry and not versions.within(versions.minor(windows), entry.windows):
        return f"it needs Windows {entry.windows[0]} or later, not Windows {windows}"
    for card in cards:
        if card.last_driver and versions.compare(version, card.last_driver) > 0:
            return f"drivers for the {card.name} end at {card.last_driver}"
        if entry and card.capability and not runs_code_for(card.capability, entry.capability):
            return f"it does not serve the {card}"
        if entry and versions.compare(version, card.first_driver) < 0:
            return f"it is older than the {card.name}"
    return None
