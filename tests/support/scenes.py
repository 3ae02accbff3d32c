"""What the tests of the engine and of ownership both set up and read."""

from tests.support.host import TOOLKITS
from tests.support.memory.state import STATE
from tests.support.plans import cudnn_zip
from wingpu.facts.ledger import LEDGER

PYTHON, LEDGER_FILE = {"python": "3.10"}, rf"{STATE}\ledger.jsonl"
DLL = rf"{TOOLKITS}\v9.0\bin\cudnn64_7.dll"


def claims(pc):
    return pc.machine().read(LEDGER).claims


def with_cudnn_from_the_project(pc):
    pc.project.write("files/cudnn.zip", cudnn_zip("7.0.4"))
    return {"cuda": "9.0", "cudnn": {"version": "7.0.4", "source": "files/cudnn.zip"}}
