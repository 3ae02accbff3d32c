"""Runs the levels of verification in order: driver, libraries, import and gpu."""

from wingpu.probes.check import Outcome
from wingpu.probes.check_driver import DriverCheck
from wingpu.probes.check_frameworks import FrameworksCheck
from wingpu.probes.check_libraries import LibrariesCheck
from wingpu.remote.machine import Machine
from wingpu.stack.models import LEVELS, Level
from wingpu.target.target import Target


def verify_up_to(machine: Machine, target: Target, level: Level) -> Outcome:
    levels, outcome = LEVELS[: LEVELS.index(level) + 1], Outcome()
    for env in target.plan.envs:
        if env.present:
            target.require_trust(machine, env)
    DriverCheck(machine, target, levels, outcome).run()
    if outcome.failures:
        return outcome
    outcome.passed += ["driver"] if outcome.devices else []
    if "libraries" in levels:
        LibrariesCheck(machine, target, levels, outcome).run()
        outcome.passed += [] if outcome.failures else ["libraries"]
    # An import is tried even so: its failure names the file that needs the library.
    if "import" in levels and FrameworksCheck(machine, target, levels, outcome).run() and not outcome.failures:
        outcome.passed += levels[2:]
    return outcome
