"""Checks that a host can get the packages of an env, or of R."""

from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wingpu.artifacts import channels, rpackages
from wingpu.artifacts.mirrors.remedies import CHECK_MIRROR, REFILL_MIRROR
from wingpu.artifacts.reach import Reach, problem_with
from wingpu.artifacts.requirements import satisfies
from wingpu.artifacts.wheels import HostIndexes, to_install
from wingpu.catalog.downloads import file_name
from wingpu.catalog.plan import PYPI
from wingpu.engine.needs import CondaPackages, PipPackages, Room, RPackages, Transfer
from wingpu.model import versions
from wingpu.model.problem import Problem
from wingpu.model.text import names_text
from wingpu.stack.values import conda_name

# An estimate of a wheel's size when it is unpacked, against its size as a file.
UNPACKED = 2
MAX_MISSING_NAMED = 3


def check_conda(reach: Reach, need: CondaPackages, has_settings: bool) -> Iterator[Problem | Transfer]:
    env, mirror = need.env, need.mirror
    name = f'the conda packages of env "{env.name}"'
    if has_settings and not mirror:
        yield Transfer(name, None)
        yield _unchecked(f'the conda channels of env "{env.name}"', "the host's conda has settings of its own")
        return
    urls = channels.conda_urls(env, need.locked, mirror, need.installed)
    remedy = CHECK_MIRROR if mirror and need.locked else f'Check the "channels" of env "{env.name}".'
    yield from _unanswered(reach, urls, mirror, remedy, has_settings)
    yield Transfer(name, _size(reach, urls) if need.locked else None)
    if mirror and not need.locked and (offered := channels.in_mirror(reach, env, mirror)) is not None:
        yield from channels.not_in_mirror(reach, env, offered, need.installed)


def check_pip(reach: Reach, need: PipPackages, has_settings: bool) -> Iterator[Problem | Room | Transfer]:
    env, mirror = need.env, need.mirror
    indexes, remedy = HostIndexes(reach, env, mirror), f'Check the "pip" packages of env "{env.name}".'
    files, has_more_places = [file.file for file in env.files.values()], env.extra_indexes or env.find_links
    urls, unknown = [], []
    for requirement in to_install(env, need.locked, mirror, need.installed):
        name = canonicalize_name(requirement.name)
        if requirement.url:
            files.append(file_name(requirement.url))
            if requirement.url.lower().startswith("http"):
                urls.append(requirement.url)
            else:
                yield _unchecked(f'{name} of env "{env.name}"', "only pip can fetch such an address")
        elif (has_settings or has_more_places) and not mirror and indexes.index_of(name) == PYPI:
            unknown.append(name)
        elif not indexes.is_known(name):
            unknown.append(name)
            if problem := problem_with(indexes.page_url(name), indexes.page(name), mirror, remedy):
                yield problem.as_warning() if has_settings or indexes.page(name).is_tls_failure else problem
        elif offer := indexes.best(requirement):
            urls.append(indexes.file_url(offer))
            if not env.compiles and indexes.is_built_for_others_only(offer):
                yield Problem(
                    f"{name} {offer.version} has no wheel for Python {env.python}, "
                    f'so pip will compile it in env "{env.name}".',
                    'That fails without a compiler. Name a version that has a wheel, or set the env\'s "python".',
                    blocks=False,
                )
        elif (from_conda := _conda_provides(reach, need, requirement)) is not True:
            if mirror and need.locked:
                # The lock found this version, so its name is right.
                cause = f'env "{env.name}" needs {requirement}, which the mirror does not have.'
                absence = Problem(cause, REFILL_MIRROR)
            else:
                absence = indexes.absence(requirement)
            yield absence.as_warning() if has_settings or from_conda is None else absence
    if unknown:
        why = "the host's pip has settings of its own" if has_settings else "their index could not be read"
        why = "the env has several indexes" if has_more_places and not mirror else why
        yield _unchecked(f'the wheels of {names_text(unknown)} for env "{env.name}"', why)
    for file in files:
        if file.endswith(".whl") and not indexes.fits(file):
            yield Problem(
                f'{file} is not a wheel for Python {env.python} on 64-bit Windows, which env "{env.name}" has.',
                'Name the right wheel, or set the env\'s "python".',
            )
    yield from _unanswered(reach, urls, mirror, remedy, has_settings)
    megabytes = sum(max(answer.length, 0) for answer in reach.ask(urls)) >> 20
    yield Room(f'env "{env.name}"', need.prefix, UNPACKED * megabytes, scratch=megabytes)
    if urls:
        yield Transfer(
            f'the pip packages that env "{env.name}" {"locks" if need.locked else "names"}', _size(reach, urls)
        )
    if unknown or ((urls or files) and not need.locked):
        yield Transfer(f'the {"other " * bool(urls)}pip packages of env "{env.name}"', None)


def check_r(reach: Reach, need: RPackages) -> Iterator[Problem | Transfer]:
    repository = need.repository
    yield Transfer("R packages", None)
    if not repository.lower().startswith("http"):
        return
    remedy = 'Correct the name or the "repository" under "r", or list each package there with a "source".'
    folder = f"{repository}/bin/windows/contrib/{versions.minor(need.r_version)}"
    binaries = channels.r_packages(reach, folder)
    if binaries is None:
        (answer,) = reach.ask([f"{folder}/PACKAGES"])
        problem = None if answer.is_missing else problem_with(f"{folder}/PACKAGES", answer, None, remedy)
        if problem:
            yield problem.as_warning() if answer.is_tls_failure else problem
        else:
            yield _unchecked(f"the R packages of {repository}", "it has no plain list of them")
        return
    lacking = [name for name in need.packages if name not in binaries]
    sources = channels.r_packages(reach, f"{repository}/src/contrib") if lacking and not need.binaries_only else {}
    if absent := [name for name in lacking if sources is not None and name not in sources]:
        yield Problem(f"{repository} has no binary of {names_text(absent)} for R {need.r_version}.", remedy)
    if to_build := [name for name in lacking if name not in absent]:
        yield Problem(
            f"{repository} has no binary of {names_text(to_build)} for R {need.r_version}.",
            "R will build from source, which for compiled code needs Rtools on the host.",
            blocks=False,
        )
    for name, wanted in need.packages.items():
        offered = binaries.get(name) or (sources or {}).get(name)
        # R takes the newest that a repository has, and can be asked for no other.
        newest = max(offered, key=versions.numbers) if offered else ""
        if wanted and newest and not rpackages.is_version(newest, wanted):
            yield Problem(
                f"The stack names the R package {name} {wanted}, and {repository} has {newest}.",
                'Give the package a "source" of that version, name a dated "repository", or take its "version" out.',
            )


def _size(reach: Reach, urls: list[str]) -> int | None:
    lengths = [answer.length for answer in reach.ask(urls)]
    return sum(lengths) if min(lengths, default=0) >= 0 else None


def _conda_provides(reach: Reach, need: PipPackages, requirement: Requirement) -> bool | None:
    """pip leaves alone what conda has installed, and a mirror then holds no wheel of it. None is unknown."""
    name = canonicalize_name(requirement.name)
    if need.locked or any(name == framework.package for framework in need.env.frameworks):
        return False
    is_named = name in ("pip", "setuptools", "wheel") or name in map(conda_name, need.env.packages)
    offered = channels.in_mirror(reach, need.env, need.mirror) if need.mirror else None
    if offered is None:
        return is_named and (None if requirement.specifier else True)
    packages = [
        package for key, files in offered.items() if canonicalize_name(key) == name for package in files.values()
    ]
    if not any(satisfies(package.version, requirement) for package in packages):
        return False
    # Another conda package may depend on it.
    return is_named or (False if need.env.packages == ("pip",) else None)


def _unanswered(
    reach: Reach, urls: list[str], mirror: str | None, remedy: str, has_settings: bool
) -> Iterator[Problem]:
    answers = dict(zip(urls, reach.ask(urls), strict=True))
    missing = [url for url, answer in answers.items() if answer.is_missing and mirror and url.startswith(mirror)]
    if len(missing) > MAX_MISSING_NAMED:
        lack = Problem(
            f"The mirror {mirror} lacks many of the files that are needed.",
            f"Check that it serves the folder that `wingpu mirror` filled. {REFILL_MIRROR}",
            f"It lacks {len(missing)} of {len(answers)}, such as {missing[0]}.",
        )
        yield lack.as_warning() if has_settings else lack
        answers = {url: answer for url, answer in answers.items() if url not in missing}
    for url, answer in answers.items():
        if problem := problem_with(url, answer, mirror, remedy):
            # conda and pip have their own TLS, and their own settings may name a proxy or credentials.
            yield problem.as_warning() if has_settings or answer.is_tls_failure else problem


def _unchecked(what: str, why: str) -> Problem:
    return Problem(f"wingpu did not check {what}, since {why}.", "A deploy will find out.", blocks=False)
