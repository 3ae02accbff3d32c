"""Finds what the catalog knows of a graphics card."""

import re
import unicodedata
from dataclasses import dataclass

from wingpu.catalog.models import Catalog, Gpu
from wingpu.catalog.plan import Card
from wingpu.model import versions


@dataclass(frozen=True)
class KnownCard:
    name: str
    # None where the card is unknown or newer than the catalog: it then rules nothing out.
    capability: str | None
    first_driver: str = "0"
    last_driver: str | None = None
    line: str = "desktop"

    def __str__(self) -> str:
        return f"{self.name} (capability {self.capability})" if self.capability else self.name


def identify(card: Card, catalog: Catalog) -> KnownCard:
    entry = _by_name(card.name, catalog) or _by_pci_id(card.pci_id, catalog)
    if card.capability and (
        entry is None or versions.numbers(entry.capability)[0] != versions.numbers(card.capability)[0]
    ):
        # The driver's word beats a name that NVIDIA reused. Of equals, assume the longest support.
        alike = [gpu for gpu in catalog.gpu.values() if gpu.capability == card.capability]
        entry = max(alike, key=lambda gpu: versions.numbers(gpu.last_driver or "9999"), default=None)
    capability = card.capability or (entry.capability if entry else None)
    line = product_line(card, catalog)
    newest = max(versions.numbers(cuda.capability[1])[0] for cuda in catalog.cuda.values())
    if capability and versions.numbers(capability)[0] > newest:
        return KnownCard(card.name, None, line=line)
    if entry is None:
        return KnownCard(card.name, capability, line=line)
    return KnownCard(card.name, capability, entry.first_driver, entry.last_driver, line)


def product_line(card: Card, catalog: Catalog) -> str:
    """A laptop's card can have a desktop card's name, so its id comes first. A vGPU has its whole card's id."""
    name = " ".join(unicodedata.normalize("NFKC", card.name).split())
    by_name = [key for key, line in catalog.line.items() if re.search(line.name.pattern, name, re.IGNORECASE)]
    subsystems = catalog.line["vgpu"].subsystems.get(card.pci_id or "", ())
    if "vgpu" in by_name or any(_in_range(card.subsystem_id, text) for text in subsystems):
        return "vgpu"
    by_id = [key for key, line in catalog.line.items() if any(_in_range(card.pci_id, text) for text in line.pci)]
    return [*by_id, *by_name, "desktop"][0]


def runs_code_for(capability: str, span: versions.Span) -> bool:
    """Code for capability 8.0 also runs on 8.6, so only the major number has a ceiling."""
    return (
        versions.compare(capability, span[0]) >= 0 and versions.numbers(capability)[0] <= versions.numbers(span[1])[0]
    )


def _words(name: str) -> str:
    text = re.sub(
        r"\b(gtx|rtx|gts|gt)(?=\d)|(?<=\d)(?=ti\b|super\b)", r"\1 ", unicodedata.normalize("NFKC", name).lower()
    )
    return f" {' '.join(re.findall('[a-z0-9]+', text))} "


def _by_name(name: str, catalog: Catalog) -> Gpu | None:
    words = _words(name)
    found = [(len(known), gpu) for gpu in catalog.gpu.values() for known in gpu.names if _words(known) in words]
    return max(reversed(found), key=lambda pair: pair[0])[1] if found else None


def _by_pci_id(pci_id: str | None, catalog: Catalog) -> Gpu | None:
    """The narrowest range wins."""
    found = [
        (int(text[-4:], 16) - int(text[:4], 16), gpu)
        for gpu in catalog.gpu.values()
        for text in gpu.pci
        if _in_range(pci_id, text)
    ]
    return min(reversed(found), key=lambda pair: pair[0])[1] if found else None


def _in_range(number: str | None, text: str) -> bool:
    return bool(number) and text[:4] <= (number or "").lower() <= text[-4:]
