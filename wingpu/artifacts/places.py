"""Where a download is on a host."""

import hashlib
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wingpu.artifacts import local
from wingpu.catalog.plan import Download
from wingpu.facts.windows import WindowsState
from wingpu.model.text import redact


def identity(download: Download, project: Path) -> str:
    """Differs when the stack names other content."""
    if download.sha256 or download.md5:
        return download.sha256 or download.md5 or ""
    if download.kind == "local" and download.source:
        return local.content_hash(local.local_path(download, project))
    return hashlib.sha256(redact(download.origin or download.source or "").encode()).hexdigest()


def cache_path(windows: WindowsState, download: Download, project: Path) -> str:
    return rf"{windows.program_data}\wingpu\cache\{identity(download, project)[:16]}\{download.file}"


def host_path(source: str) -> str:
    """A share or a file: URL, as Windows writes it."""
    url = urlsplit(source.replace("\\", "/"))
    if url.scheme:
        is_local = url.netloc in ("", "localhost")
        source = unquote(url.path).lstrip("/") if is_local else f"//{url.netloc}{unquote(url.path)}"
        source = source.removeprefix("//") if source[3:4] == ":" else source
    return source.replace("/", "\\")
