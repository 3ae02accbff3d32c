"""Stands in for shutdown.exe."""

import re

from standin import ARGUMENTS, ask_sandbox, journal, refuse

if not re.fullmatch(r"/r( /f)? /t \d+( /d p:\d+:\d+)?( /c .+)?", " ".join(ARGUMENTS)):
    refuse(f"Unexpected arguments: {ARGUMENTS}")
journal("shutdown", "reboot")
ask_sandbox("reboot")
