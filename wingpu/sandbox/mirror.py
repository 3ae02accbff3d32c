"""The sandbox's mirror, and the catalog file that gives its stand-ins' hashes."""

import hashlib
import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path

import requests

from wingpu import versions
from wingpu.catalog.downloads import download_for
from wingpu.catalog.load import load_catalog
from wingpu.catalog.models import Installer
from wingpu.mirrors import indexes
from wingpu.sandbox import cache, condaforge, installers, packages, pypi

TOOLKITS = ("8.0", "9.0", "11.2", "12.9", "13.0")
CUDNNS = (
    "5.1-cuda8.0",
    "6.0-cuda8.0",
    "7.0.4-cuda9.0",
    "7.6.5-cuda9.0",
    "8.1.0-cuda11.2",
    "8.5.0-cuda11",
    "9.18.0-cuda13",
)
TORCH_INDEXES = ("cu126", "cu128", "cu130")


def mirror_folder() -> Path:
    cache.require_tools()
    names = ["mirror.py", "installers.py", "packages.py", "packages.toml", "standins.py"]
    inputs = [*(cache.SOURCES / name for name in names), *sorted(cache.SOURCES.glob("[cp]*/*.[chp]*"))]
    catalog = sorted((cache.SOURCES.parent / "catalog" / "data").iterdir())
    return cache.built("mirror", [path for path in inputs + catalog if path.suffix != ".pyc"], _build)


def _build(folder: Path) -> None:
    conda = _conda_packages()
    cache.link_tree(conda, folder / "conda")

    wheels = folder / "pip" / "pypi"
    for python in tomllib.loads((cache.SOURCES / "packages.toml").read_text())["pip"]:
        cache.link_tree(pypi.downloaded(python), wheels)
    cache.link_tree(pypi.sources(), wheels)
    _write(wheels, packages.cupy_source() | packages.torch(None))
    for index in TORCH_INDEXES:
        _write(folder / "pip" / index, packages.torch(index))
    for index_folder in (folder / "pip").iterdir():
        indexes.index_pip(index_folder)

    cache.say("building the stand-in installers")
    tables = ["# The hashes of the sandbox's stand-ins.", "format = 1"]
    for table, entry, data in _installers():
        for suffix, windows in (("", "10"), (".windows7", "7")) if entry.windows7 else (("", "10"),):
            _write(folder / "files", {download_for("", entry, None, windows, None).file: data})
            tables.append(f'\n[{table}{suffix}]\nsha256 = "{hashlib.sha256(data).hexdigest()}"')
    (folder / "catalog.toml").write_text("\n".join(tables) + "\n")
    _write(folder / "files", installers.mxnet())
    _write(folder / "cran/bin/windows/contrib", {"jsonlite.zip": installers.r_package("jsonlite", "1.5")})


def _installers() -> Iterator[tuple[str, Installer, bytes]]:
    catalog = load_catalog()
    for version in TOOLKITS:
        yield f'cuda."{version}"', catalog.cuda[version], installers.cuda(version)
    for key in CUDNNS:
        cudnn = catalog.cudnn[key]
        yield f'cudnn."{key}"', cudnn, installers.cudnn(cudnn.version, os.path.basename(cudnn.url or ""))
    for version, driver in catalog.driver.items():
        yield f'driver."{version}"', driver, installers.driver(version)
    for toolset, msvc in catalog.msvc.items():
        newest = max((t for t, other in catalog.msvc.items() if other.product == msvc.product), key=versions.numbers)
        yield f'msvc."{toolset}"', msvc, installers.msvc(msvc.product, newest)
    for distribution, entries in catalog.conda.items():
        for version, conda in entries.items():
            yield f'conda.{distribution}."{version}"', conda, installers.conda(distribution, version)
    for version, r in catalog.r.items():
        yield f'r."{version}"', r, installers.r(version)


def _conda_packages() -> Path:
    listed = tomllib.loads((cache.SOURCES / "packages.toml").read_text())["conda"]

    def download(folder: Path) -> None:
        for specs in listed["solves"]:
            cache.say(f"downloading {', '.join(specs)} for Windows")
            for record in condaforge.solve(specs):
                if (name := record.name.normalized) in listed["emptied"]:
                    empty = packages.conda_package(name, str(record.version), str(record.build), record.depends, {})
                    _write(folder / record.subdir, empty)
                elif not (folder / record.subdir / record.file_name).exists():
                    response = requests.get(record.url, timeout=300)
                    response.raise_for_status()
                    _write(folder / record.subdir, {record.file_name: response.content})

    def build(folder: Path) -> None:
        cache.link_tree(cache.built("conda-forge", [json.dumps(listed)], download), folder / "conda-forge")
        forge = folder / "conda-forge" / "win-64"
        _write(forge, packages.libpython(next(forge.glob("python-3.6.*"))))
        _write(forge, packages.for_python_35(pypi.downloaded("3.5")) | packages.pygpu())
        _write(folder / "mila-udem" / "win-64", packages.pygpu())
        for channel in folder.iterdir():
            indexes.index_conda(channel)

    return cache.built("channels", [json.dumps(listed), cache.SOURCES / "packages.py"], build)


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
