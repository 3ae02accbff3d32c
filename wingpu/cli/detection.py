"""Runs a deploy file's detection alone, as drift and doctor do."""

from wingpu.adapter import inventories  # isort: skip

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyinfra.api import State
from pyinfra.api.exceptions import DeployError
from pyinfra_cli.util import exec_file

from wingpu.converge.stacks import stacks_of
from wingpu.model.errors import StackError


def load(inventory: str, limits: Sequence[str], deploy: str, **data: Any) -> State:
    state = inventories.load(inventory, limits, **data)
    stacks_of(state.inventory, state.cwd).check_all(inventories.hosts_of(state))
    state.current_deploy_filename = deploy
    try:
        compile(Path(deploy).read_text("utf-8"), deploy, "exec")
    except (SyntaxError, UnicodeError) as error:
        raise StackError(f"Could not load {deploy}: {error}") from None
    return state


def run(deploy: str) -> None:
    try:
        exec_file(deploy)
    except DeployError as error:
        raise StackError(str(error)) from None
