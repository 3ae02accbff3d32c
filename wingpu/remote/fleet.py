"""Mends how pyinfra treats a fleet: one host's failure stops no other, and always sets the exit code."""

import weakref

from pyinfra.api import Host, State
from pyinfra.api.state import BaseStateCallback

_prepared: weakref.WeakSet[State] = weakref.WeakSet()


class _CountFailures(BaseStateCallback):
    """Under --no-wait, pyinfra forgets which hosts failed and exits 0."""

    @staticmethod
    def operation_host_error(
        state: State, host: Host, op_hash: str, retry_attempt: int = 0, max_retries: int = 0
    ) -> None:
        if not state.get_op_data_for_host(host, op_hash).global_arguments["_ignore_errors"]:
            state.failed_hosts.add(host)


def prepare(state: State) -> None:
    if state in _prepared:
        return
    _prepared.add(state)
    # The command line presets 0% in order to ask, at each failure, whether to go on.
    if state.config.FAIL_PERCENT == 0 and state.should_raise_failed_hosts is not None:
        state.config.FAIL_PERCENT = None
    state.callback_handlers.append(_CountFailures())


def fail_host(state: State, host: Host) -> None:
    """Like `State.fail_hosts`, which would raise inside a deploy file when the last host fails."""
    state.failed_hosts.add(host)
    state.active_hosts.discard(host)
