"""Measures wingpu beside Ansible on one sandbox host, and prints a table: python -m benchmarks.run [ROW ...]"""

import compileall
import os
import shutil
import socket
import statistics
import sys
import tempfile
from pathlib import Path

from wingpu.converge.stacks import check

from benchmarks import peer, profiles, replay
from benchmarks.measure import in_turns, median, once
from tests.support.host import ENVS, group
from tests.support.mirror import Mirror
from tests.support.pc import Pc
from tests.support.project import REPOSITORY
from wingpu.sandbox import cache, pypi
from wingpu.sandbox.host import Specification
from wingpu.sandbox.identity import Identity
from wingpu.sandbox.mirror import mirror_folder
from wingpu.sandbox.server import WinRMServer
from wingpu.stack.parse import parse_stack

PYINFRA, WINGPU = (Path(sys.executable).with_name(name) for name in ("pyinfra", "wingpu"))
DEPLOY, DRIFT = [PYINFRA, "inventory.py", "deploy.py", "-y"], [WINGPU, "drift", "inventory.py"]
THEANO = group("theano")
FILES = check(parse_stack(THEANO, ""), REPOSITORY, "").contents


def row(work, measured, target, holds):
    print(f"| {work} | {measured} | {target} | {'yes' if holds else '**no**'} |", flush=True)


def profile(text):
    print(f"| … profile | {text} | | |", flush=True)


def converge(pc, stack=THEANO):
    once(DEPLOY, pc.use(stack).folder)


def converged(pc):
    converge(pc)
    folder, counts = pc.project.folder, pc.host.shells.counts
    pc.project.write("local.py", "")
    tasks = peer.theano_tasks(FILES)
    peer.play(pc, tasks)
    converge(pc)

    def ansible_check():
        cost = peer.play(pc, tasks)
        assert "changed=0" in cost.output

    times = in_turns(
        ansible_check,
        python=lambda: once([PYINFRA, "@local", "local.py", "-y"], folder),
        powershell=lambda: pc.host.prefix.run("powershell.exe -NoProfile -NonInteractive -Command 1"),
        deploy=lambda: once(DEPLOY, folder),
        drift=lambda: once(DRIFT, folder),
    )
    floor, ansible = times["python"] + times["powershell"], times["peer"]
    for name, command, seconds in (("Deploy", DEPLOY, times["deploy"]), ("Drift check", DRIFT, times["drift"])):
        before = counts.copy()
        once(command, folder)
        used, ratio = counts - before, ansible / seconds
        row(
            f"{name} of a converged `theano` host",
            f"{seconds:.1f} s; Ansible {ansible:.0f} s: {ratio:.1f}×",
            "10× (goal 20×)",
            ratio >= 10,
        )
        row("… against the floor", f"{seconds / floor:.2f}× of {floor:.1f} s", "1.5×", seconds <= 1.5 * floor)
        processes, messages = used["Command"], used.total()
        row("… PowerShells; WinRM messages", f"{processes}; {messages}", "1; 30", processes == 1 and messages <= 30)
        profile(profiles.describe(*profiles.phases(pc, command)))


def burdened(pc):
    def extra(name, seconds):
        row(f"Drift check with {name}", f"{seconds:+.1f} s", "+2 s", seconds <= 2)

    def with_latency(seconds):
        pc.server.latency = seconds
        return once(DRIFT, pc.project.folder).seconds

    # A host's contents do not bear on the two starts, whose scatter would hide the difference.
    def reading():
        return profiles.phases(pc, DRIFT, runs=5)[2]

    converge(pc)
    extra("50 ms of added latency", statistics.median(with_latency(0.05) - with_latency(0) for _ in range(5)))
    baseline = reading()

    shutil.copy(next(pypi.download("3.6", ["cupy-cuda90==8.6.0"]).glob("*.whl")), pc.path(r"C:\cupy.whl"))
    real = {"version": "7.6.5", "source": "file:///C:/cupy.whl", "allow_unverified": True}
    converge(pc, {**THEANO, "envs": {"keras": {**THEANO["envs"]["keras"], "cudnn": real}}})
    extra("a real 335 MB cuDNN", reading() - baseline)

    keys = r"SOFTWARE\Microsoft\Windows NT\CurrentVersion\ProfileList\S-1-5-21-1-1-1-"
    for number in range(300):
        pc.path(rf"{ENVS}\keras\Lib\site-packages\package{number}-1.0.dist-info").mkdir(exist_ok=True)
    for number in range(200):
        pc.path(rf"C:\Users\u{number}").mkdir(exist_ok=True)
    each = "for n in range(200): winreg."
    pc.python(
        each
        + f"SetValueEx(winreg.CreateKey(winreg.HKEY_LOCAL_MACHINE, {keys!r} + str(n)), "
        + "'ProfileImagePath', 0, 1, rf'C:\\Users\\u{n}')"
    )
    try:
        converge(pc)
        extra("300 packages and 200 profiles", reading() - baseline)
    finally:
        pc.python(each + f"DeleteKey(winreg.HKEY_LOCAL_MACHINE, {keys!r} + str(n))")
        for path in pc.path(rf"{ENVS}\keras\Lib\site-packages").glob("package*-1.0.dist-info"):
            path.rmdir()


def settings(pc):
    original = pc.variables()["PATH"]

    def make_bare():
        pc.set_variable("MKL_THREADING_LAYER", "")
        pc.set_variable("PATH", ";".join(entry for entry in original[0].split(";") if "CUDA" not in entry), original[1])
        for path in [*pc.path(r"C:\Users").glob("*/.theanorc.txt"), *pc.path(r"C:\Users").glob("*/.keras")]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    pc.use(
        {
            "variables": {"MKL_THREADING_LAYER": "GNU", "PATH": [rf"{peer.ROOT}\bin"]},
            "files": THEANO["files"],
            "verify": {},
        }
    )
    times = in_turns(
        lambda: peer.play(pc, peer.settings_tasks(FILES)), make_bare, deploy=lambda: once(DEPLOY, pc.project.folder)
    )
    seconds, ansible = times["deploy"], times["peer"]
    row(
        "Variables, PATH and files on a bare host",
        f"{seconds:.1f} s; Ansible {ansible:.0f} s: {ansible / seconds:.1f}×",
        "10×",
        ansible >= 10 * seconds,
    )
    profile(profiles.describe(*profiles.phases(pc, DEPLOY, make_bare)))


def push(pc):
    megabytes = int(os.environ.get("WINGPU_BENCH_MEGABYTES", 1024))
    with (pc.project.folder / "big.bin").open("wb") as file:
        for _ in range(megabytes):
            file.write(os.urandom(2**20))
    pc.use().write("push.py", 'from pyinfra import host\nassert host.put_file("big.bin", "C:/big.bin")')
    ours, processors = profiles.with_processors([PYINFRA, "inventory.py", "push.py", "-y"], pc.project.folder)
    pc.path(r"C:\big.bin").unlink()
    ansible = peer.play(pc, [{"win_copy": {"src": "big.bin", "dest": r"C:\big.bin"}}])
    pc.path(r"C:\big.bin").unlink()
    (pc.project.folder / "big.bin").unlink()
    speed = megabytes / ours.seconds
    row(f"Pushing {megabytes:,} MB", f"{speed:.1f} MB/s", "20 MB/s", speed >= 20)
    profile(f"{ours.seconds:.0f} s; {processors}")
    row(
        "… against `win_copy`",
        f"it reaches {megabytes / ansible.seconds:.1f} MB/s",
        "no slower",
        ours.seconds <= ansible.seconds,
    )
    row("… controller memory", f"{ours.megabytes:.0f} MB", "150 MB", ours.megabytes < 150)


def fleet(pc):
    converge(pc)
    server = WinRMServer(
        "127.0.0.1",
        0,
        replay.ReplayShells(replay.record(lambda: pc.run(stack=THEANO, drift=True).ok())),
        pc.identity.users_file,
    )
    server.start()
    with socket.create_server(("127.0.0.1", 0), backlog=200) as silent, socket.socket() as off:
        off.bind(("127.0.0.1", 0))

        def check_fleet(count, dead=False):
            ports = [server.server_port] * 18 + ([silent.getsockname()[1], off.getsockname()[1]] if dead else [])
            pc.project.write("group_data/lab.py", f"stack = {pc.data(THEANO)['stack']!r}")
            pc.project.inventory(
                lab={f"pc{n}": {**pc.connection, "winrm_port": ports[n % len(ports)]} for n in range(count)}
            )
            cost = once(DRIFT, pc.project.folder, codes=(3 if dead else 0,))
            assert f"{count - dead * count // 10} in sync" in cost.output, cost.output[-2000:]
            return cost

        small, large, broken = check_fleet(100), check_fleet(1000), check_fleet(1000, dead=True)
    (pc.project.folder / "group_data/lab.py").unlink()
    server.stop()
    measured = f"{large.cpu_seconds:.0f} s of CPU; {large.megabytes:.0f} MB"
    row(
        "Drift check of 1,000 hosts (replayed answers)",
        measured,
        "120 s; 500 MB",
        large.cpu_seconds <= 120 and large.megabytes <= 500,
    )
    row(
        "… CPU against 100 hosts",
        f"{large.cpu_seconds / small.cpu_seconds:.1f}×",
        "10×",
        large.cpu_seconds <= 10 * small.cpu_seconds,
    )
    row(
        "… with 10% off or silent",
        f"{broken.seconds - large.seconds:+.0f} s",
        "+30 s",
        broken.seconds - large.seconds <= 30,
    )


def commands(pc):
    help_seconds = median([WINGPU, "--help"], REPOSITORY, runs=7)
    plan_seconds = median([WINGPU, "plan", "group_data/theano.py", "--gpu", "GT 735M"], REPOSITORY, runs=7)
    row(
        "`wingpu --help`; `wingpu plan`",
        f"{help_seconds:.2f} s; {plan_seconds:.2f} s",
        "0.3 s; 1 s",
        help_seconds <= 0.3 and plan_seconds <= 1,
    )


def main():
    rows = {work.__name__: work for work in (converged, burdened, settings, push, fleet, commands)}
    chosen = [rows[name] for name in sys.argv[1:] or rows]
    # pip compiles what it installs, Ansible included, but not an editable install; and pyinfra writes no bytecode.
    for package in ("wingpu", "operations"):
        compileall.compile_dir(REPOSITORY / package, quiet=1)
    mirror = Mirror(mirror_folder())
    with tempfile.TemporaryDirectory() as scratch:
        # The host's disk is kept, so that only the first run has to provision it.
        pc = Pc(cache.root() / "bench", Specification(("GT 735M",)), Identity(Path(scratch), "127.0.0.1"), mirror)
        try:
            print("| Work | Measured | Target | Holds |\n|---|---|---|---|")
            for work in chosen:
                work(pc)
        finally:
            pc.stop()


if __name__ == "__main__":
    main()
