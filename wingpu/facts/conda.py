"""conda installations and their envs, read from disk without starting conda."""

import hashlib
import re
from typing import Any

from packaging.utils import canonicalize_name

from wingpu.adapter.connector import ScriptCommand
from wingpu.facts.base import ScriptFact, Value

_DISTRIBUTION = re.compile(r"([^-]+)-([^-]+?)(-py\d[^-]*(-.+)?)?\.(dist-info|egg-info|egg)", re.IGNORECASE)


class CondaInstall(Value):
    root: str
    distribution: str | None
    # The installer's version, where its uninstall entry gives one, and that of conda itself.
    version: str | None
    conda_version: str | None
    is_empty: bool
    works: bool
    envs: list[str]


class CondaInstalls(ScriptFact[list[CondaInstall]]):
    """The installations for all users, and whatever is at `root`."""

    def command(self, root: str | None = None) -> ScriptCommand:
        return ScriptCommand("conda", root=root)

    @staticmethod
    def parse(answer: Any) -> list[CondaInstall]:
        installs: dict[str, CondaInstall] = {}
        for place in answer:
            files = " ".join(place["files"])
            named = re.search("(?:Uninstall-|^|\\()(Miniforge|Miniconda|Anaconda)", f"{place['title']} {files}")
            version = re.search(r"(?:forge|conda)\d? (?:py\d+_)?(\d[\d.-]*)", place["title"])
            conda = re.search(r"(?:^| )conda-(\d[^-]*)-", files)
            install = CondaInstall(
                root=place["root"],
                distribution=named[1].lower() if named else None,
                version=version[1] if version else None,
                conda_version=conda[1] if conda else None,
                is_empty=place["is_empty"],
                works=place["has_programs"] and bool(conda),
                envs=place["envs"],
            )
            installs.setdefault(install.root.lower(), install)
        return list(installs.values())


class CondaPackage(Value):
    version: str
    build: str


class EnvState(Value):
    is_empty: bool
    is_env: bool
    has_python: bool
    conda: dict[str, CondaPackage]
    # Every Python distribution, whoever installed it. A torch version ends in its build, as in 2.11.0+cu128.
    pip: dict[str, str]
    # What wingpu wrote in the env, if it did.
    note: str | None
    # Changes when anything enters or leaves site-packages.
    digest: str


class CondaEnv(ScriptFact[EnvState]):
    """The packages of the env in the folder `prefix`."""

    def command(self, prefix: str) -> ScriptCommand:
        return ScriptCommand("conda_env", prefix=prefix)

    @staticmethod
    def parse(answer: Any) -> EnvState:
        meta, names = answer["conda_meta"].split("|"), sorted(answer["site_packages"].split("|"))
        records = [name.removesuffix(".json").rsplit("-", 2) for name in meta if name.endswith(".json")]
        # pip leaves folders that begin with ~ when it is interrupted. Its dist-info is newer than an egg-info.
        found = [match for name in names if not name.startswith("~") and (match := _DISTRIBUTION.fullmatch(name))]
        found.sort(key=lambda match: match[5].lower() == "dist-info")
        pip = {str(canonicalize_name(match[1])): match[2] for match in found}
        if "torch" in pip and "+" not in pip["torch"]:
            cuda = re.search(r"^cuda\b.*= *['\"](\d+)\.(\d+)", answer["torch_version"] or "", re.MULTILINE)
            pip["torch"] += f"+cu{cuda[1]}{cuda[2]}" if cuda else "+cpu"
        return EnvState(
            is_empty=not answer["top"],
            is_env="history" in meta,
            has_python="python.exe" in answer["top"].lower().split("|"),
            conda={r[0].lower(): CondaPackage(version=r[1], build=r[2]) for r in records if len(r) == 3},
            pip=pip,
            note=answer["note"],
            digest=hashlib.sha256(ascii([name for name in names if name != "__pycache__"]).encode()).hexdigest(),
        )
