"""Says why the resolver chose what it did."""

from collections.abc import Iterator

from wingpu.catalog.candidates import Pick
from wingpu.catalog.plan import Choice, EnvPlan, Hardware
from wingpu.catalog.search import Outcome
from wingpu.model import versions

NAMED = "the stack names it"


def explain(outcome: Outcome, env: EnvPlan | None, hardware: Hardware | None) -> Iterator[Choice]:
    wish, best = outcome.wish, outcome.best
    for pick in best.picks:
        yield Choice(f"{wish.subject}: {pick.name}", _title(pick), _why_build(outcome, pick, hardware))
    if env:
        needs = [f"{pick} takes {versions.show(pick.build.python)}" for pick in best.picks if pick.build.python]
        is_installed = hardware and (env.name, env.python) in hardware.pythons
        first = (
            "the env has it, and it fits" if is_installed else "the newest that this Windows and the frameworks allow"
        )
        reason = NAMED if wish.python else "; ".join([first, *needs])
        yield Choice(f"{wish.subject}: python", env.python, reason)
    if best.cuda:
        needs = [f"{pick} takes {versions.show(pick.build.cuda)}" for pick in best.toolkit_users if pick.build.cuda]
        if wish.cuda and wish.cuda.version:
            first = NAMED
        elif best.cuda == wish.default_cuda:
            first = "the machine's default fits"
        elif hardware and best.cuda in hardware.toolkits:
            first = "it is installed already, and fits"
        else:
            first = "the newest that the cards and the driver run"
        yield Choice(f"{wish.subject}: cuda", best.cuda, "; ".join([first, *needs]))
    elif any(pick.build.cuda for pick in best.picks):
        yield Choice(f"{wish.subject}: cuda", "no toolkit", "the build brings its own CUDA and cuDNN")
    if best.cudnn:
        needs = [f"{pick} takes {versions.show(pick.build.cudnn)}" for pick in best.picks if pick.build.cudnn]
        first = NAMED if best.cudnn.wanted else f"the best known file for CUDA {best.cuda} and these cards"
        yield Choice(f"{wish.subject}: cudnn", best.cudnn.version, "; ".join([first, *needs]))
    for pick in best.picks if env else ():
        assert env
        pins = [item for item in (*pick.build.packages, *pick.build.pip) if item in (*env.packages, *env.pip)]
        pins += [
            f"{key}={value}"
            for key, value in pick.build.variables.items()
            if getattr(env.variables.get(key), "value", None) == value
        ]
        if pins:
            yield Choice(f"{wish.subject}: also", " ".join(pins), f"{pick} needs them")


def _title(pick: Pick) -> str:
    variant = pick.build.index or pick.build.package
    return f"{pick.version} ({variant})" if variant and variant != pick.name else pick.version


def _why_build(outcome: Outcome, pick: Pick, hardware: Hardware | None) -> str:
    if pick.derived:
        parts = [f"{other} runs on it" for other in outcome.best.picks if pick.name in other.build.requires]
    else:
        parts = [NAMED if outcome.wish.frameworks[pick.name] else "the newest that works here"]
    if pick.build.index:
        if hardware and (outcome.wish.env, pick.build.index) in hardware.builds:
            parts.append("this build is installed already, and works")
        else:
            parts.append("the newest build that the cards and the driver fully support")
        for candidate, found in outcome.others:
            rival = next((other for other in candidate.picks if other.name == pick.name), pick)
            differing = [other for other in candidate.picks if other not in outcome.best.picks]
            if differing == [rival] and rival.version == pick.version and found and not found[0].soft:
                parts.append(found[0].text.rstrip("."))
    return "; ".join(dict.fromkeys(parts))
