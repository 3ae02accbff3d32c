"""Files on the control machine that are pushed to hosts."""

import functools
import hashlib
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

import platformdirs
import requests

from wingpu.catalog.plan import Download
from wingpu.model.errors import HostError

MAX_MEMBERS = 100_000
MAX_UNPACKED_BYTES = 20 * 2**30


def local_path(download: Download, project: Path) -> Path:
    path = project / Path((download.source or "").replace("\\", "/")).expanduser()
    if not path.exists():
        raise HostError(
            f"The source of {download.key}, {download.source}, is not on the control machine.",
            r"Correct the path; a file that the host should read is written file:///C:/... or \\server\share\...",
        )
    return path


def content_hash(path: Path) -> str:
    """The SHA-256 of a file, or one over the names and contents of a folder."""
    if path.is_dir():
        listing = [(file.relative_to(path).as_posix(), content_hash(file)) for file in _files_in(path)]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()
    return _file_hash(path, path.stat().st_size, path.stat().st_mtime_ns)


@functools.cache
def _file_hash(path: Path, size: int, modified: int, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (_files_in(path) if path.is_dir() else [path]))


def check_hash(path: Path, download: Download) -> None:
    for algorithm, wanted in (("sha256", download.sha256), ("md5", download.md5)):
        if wanted and path.is_file():
            actual = _file_hash(path, path.stat().st_size, path.stat().st_mtime_ns, algorithm)
            if actual != wanted:
                raise HostError(
                    f"The {algorithm} of {download.file} is {actual}, not {wanted}.",
                    "Check the source, or correct the hash.",
                )


def cached(name: str, fill: Callable[[IO[bytes]], None]) -> Path:
    path = platformdirs.user_cache_path("wingpu") / "files" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            with Path(scratch, "file").open("wb") as file:
                fill(file)
            Path(scratch, "file").replace(path)
    return path


def save_url(url: str, file: IO[bytes]) -> None:
    try:
        with requests.get(url, stream=True, timeout=60, headers={"Accept-Encoding": "identity"}) as response:
            response.raise_for_status()
            for piece in response.iter_content(2**20):
                file.write(piece)
    except requests.RequestException as error:
        status = f"it answered {error.response.status_code}" if error.response is not None else type(error).__name__
        raise HostError(
            f"The control machine could not download {url}: {status}. Check the address and the network."
        ) from None


def as_zip(path: Path) -> Path:
    """A folder or a .7z file as a zip file, which is all that Windows can unpack by itself."""

    def pack(folder: Path, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            for member in _files_in(folder):
                archive.write(member, member.relative_to(folder).as_posix())

    def fill(file: IO[bytes]) -> None:
        if path.is_dir():
            return pack(path, file)
        with tempfile.TemporaryDirectory() as scratch:
            _unpack_7z(path, Path(scratch))
            return pack(Path(scratch), file)

    return cached(f"{content_hash(path)}.zip", fill)


def _unpack_7z(path: Path, folder: Path) -> None:
    import py7zr

    try:
        with py7zr.SevenZipFile(path) as archive:
            members = archive.list()
            if len(members) > MAX_MEMBERS or sum(member.uncompressed for member in members) > MAX_UNPACKED_BYTES:
                raise HostError(
                    f"{path.name} is over the limit of {MAX_MEMBERS:,} files or {MAX_UNPACKED_BYTES >> 30} GB."
                )
            if any(member.is_symlink or ".." in member.filename.replace("\\", "/").split("/") for member in members):
                raise HostError(f"{path.name} holds a link, or a path that leads outside it. Do not trust it.")
            archive.extractall(folder)
    except HostError:
        raise
    except Exception as error:
        # py7zr passes on whatever its decompressors raise.
        raise HostError(
            f"{path.name} cannot be unpacked ({error}). Unpack it with 7-Zip, and name the folder."
        ) from None


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())
