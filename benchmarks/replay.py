"""A WinRM server for a large fleet: real sealed HTTP, with one sandbox host's recorded answers behind it."""

import json
import uuid
from unittest import mock

from tests.support.memory.wire import MemoryShells
from wingpu.remote.messages import Reply
from wingpu.remote.session import Session

# One command on each of so many hosts, as pywinrm's own README runs it.
BARE_PYWINRM = """
import sys, winrm
for _ in range(int(sys.argv[1])):
    session = winrm.Session(sys.argv[2], ("admin", open(sys.argv[3]).read().strip()), transport="ntlm", proxy=None)
    assert session.run_cmd("hostname").std_out == b"pc"
"""


def record(work):
    """The reply to each request that `work` makes."""
    replies, exchange = {}, Session.call_all

    def listen(session, requests, **options):
        answered = exchange(session, requests, **options)
        replies.update(zip(map(_key, requests), answered, strict=True))
        return answered

    with mock.patch.object(Session, "call_all", listen):
        work()
    return replies


def _key(request):
    return json.dumps([request.script, request.arguments])


class ReplayShells(MemoryShells):
    def __init__(self, replies):
        hello = Reply({"is_administrator": True, "echo": ""})
        super().__init__(lambda request: hello if request.script == "hello" else replies[_key(request)])

    def _command(self, commands, message):
        if message.findtext(".//{*}Command") != "hostname":
            return super()._command(commands, message)
        command_id = str(uuid.uuid4())
        commands[command_id] = _Ended()
        return f"<rsp:CommandResponse><rsp:CommandId>{command_id}</rsp:CommandId></rsp:CommandResponse>"


class _Ended:
    def receive(self, seconds):
        return {"stdout": b"pc"}, 0

    def end(self):
        pass
