"""A conda plugin that stands in for Anaconda's: the default channels are refused until terms are accepted."""

import json
import os

from conda import CondaError, plugins
from conda.base.context import context


def check(command):
    if not any(channel.endswith("defaults") or "/pkgs/" in channel for channel in context.channels):
        return
    for name in ("CONDA_PLUGINS_AUTO_ACCEPT_TOS", "CI"):
        if os.environ.get(name, "").lower() in ("yes", "true", "1"):
            with open(r"C:\sandbox\journal.jsonl", "a") as file:
                file.write(json.dumps({"program": "terms", "event": "accepted", "through": name}) + "\n")
            return
    raise CondaError("CondaToSNonInteractiveError: the terms of the default channels are not accepted.")


@plugins.hookimpl
def conda_pre_commands():
    yield plugins.CondaPreCommand(name="terms", action=check, run_for={"create", "install"})
