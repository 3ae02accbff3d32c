"""Where the time of a run goes, as the WinRM server and the kernel see it."""

import statistics
import time

import psutil

from benchmarks.measure import once


def phases(pc, command, prepare=lambda: None, runs=3):
    """Median seconds until PowerShell is asked for, until its first answer, and until the end."""
    spans = []
    for _ in range(runs):
        prepare()
        seen = []
        pc.host.shells.after = lambda action, _, seen=seen: seen.append((action, time.perf_counter()))
        started = time.perf_counter()
        once(command, pc.project.folder)
        actions, times = zip(*seen, strict=True)
        # The handshake's answer comes in the last message but one that brings any, ahead of the first batch's.
        sent = actions.index("Send")
        answered = next(index for index in range(sent + 1, len(actions)) if actions[index] != "Receive") - 2
        marks = [started, times[actions.index("Command")], times[answered], time.perf_counter()]
        spans.append([marks[index + 1] - marks[index] for index in range(3)])
    pc.host.shells.after = lambda *_: None
    return [statistics.median(column) for column in zip(*spans, strict=True)]


def describe(python, powershell, work):
    return f"{python:.1f} s to start Python and plan, {powershell:.1f} s to start PowerShell, {work:.1f} s of work"


def with_processors(command, folder):
    """The cost of a command, and the CPU time of each party."""

    def busy():
        times = psutil.cpu_times()
        return times.user + times.system

    everything, server = busy(), time.process_time()
    cost = once(command, folder)
    everything, server = busy() - everything, time.process_time() - server
    host = everything - server - cost.cpu_seconds
    return cost, f"CPU: {cost.cpu_seconds:.0f} s controller, {server:.0f} s WinRM server, {host:.0f} s host"
