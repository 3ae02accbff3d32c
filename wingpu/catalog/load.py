"""Reads the shipped catalog, and a site's files over it."""

import contextlib
import difflib
import functools
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wingpu.catalog.models import Catalog
from wingpu.model.errors import StackError
from wingpu.stack.parse import describe
from wingpu.stack.userfiles import read_text

FORMAT = 1
MAX_BYTES = 2**20


def load_catalog(site_files: Sequence[Path] = ()) -> Catalog:
    return _load(tuple((str(path), read_text(path, "catalog file", MAX_BYTES)) for path in site_files))


@functools.lru_cache(maxsize=32)
def _load(site: tuple[tuple[str, str], ...]) -> Catalog:
    data: dict[str, Any] = {}
    for file in sorted(files("wingpu.catalog").joinpath("data").iterdir(), key=lambda file: file.name):
        _overlay(data, tomllib.loads(file.read_text("utf-8")))
    for name, text in site:
        _overlay(data, _parse_site_file(name, text))
    # This build was once listed, and does not exist. A site's file may still override a key of it.
    with contextlib.suppress(LookupError, TypeError):
        builds = data["framework"]["torch"]["build"]
        if "versions" not in builds["2.15-cu130"]:
            del builds["2.15-cu130"]
    try:
        return Catalog.model_validate(data)
    except ValidationError as error:
        message = describe(error, f"{', '.join(name for name, _ in site)}: catalog")
        raise StackError(message.replace("Extra inputs are not permitted", "There is no such key.")) from None


def _parse_site_file(name: str, text: str) -> dict[str, Any]:
    try:
        data = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise StackError(f"{name} is not valid TOML: {error}") from None
    if data.get("format", FORMAT) != FORMAT:
        raise StackError(f"{name} has format {data['format']!r}, and this wingpu reads {FORMAT}. Upgrade wingpu.")
    for table in data.keys() - Catalog.model_fields.keys():
        near = difflib.get_close_matches(table, Catalog.model_fields, n=1, cutoff=0)[0]
        raise StackError(f'{name}: the catalog has no table "{table}". Did you mean "{near}"?')
    for table in ("cuda", "driver", "msvc", "python", "r"):
        for key in data.get(table, ()) if isinstance(data.get(table), dict) else ():
            if key.isdigit():
                raise StackError(f'{name}: put the whole version in quotes, as in [{table}."{key}.0"].')
    if isinstance(data.get("index"), dict) and "cran" in data["index"]:
        data["index"].setdefault("cran-archive", data["index"]["cran"])
    return data


def _overlay(lower: dict[str, Any], upper: dict[str, Any]) -> None:
    # A site that names its own hash means its own file; one that states a value has confirmed it.
    if "sha256" in upper:
        lower.pop("md5", None)
    if "unconfirmed" in lower and "unconfirmed" not in upper:
        lower["unconfirmed"] = [key for key in lower["unconfirmed"] if key not in upper]
    for key, value in upper.items():
        if isinstance(value, dict) and isinstance(lower.get(key), dict):
            _overlay(lower[key], value)
        else:
            lower[key] = value
