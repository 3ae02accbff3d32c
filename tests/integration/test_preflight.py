"""What a deploy checks before its first change, and `wingpu doctor`."""

import base64
import contextlib
import datetime
import functools
import json
import re
import shutil
from types import SimpleNamespace

import pytest

from operations import conda, cuda, env
from tests.support.host import ENVS, group
from tests.support.kdc import free_port
from tests.support.mirror import Mirror
from tests.support.project import ENVIRONMENT, REPOSITORY, Project
from wingpu.artifacts.mirrors import indexes
from wingpu.engine import health
from wingpu.sandbox import cache

REG_DWORD = 4
SMART_APP_CONTROL = r"SYSTEM\CurrentControlSet\Control\CI\Policy", "VerifiedAndReputablePolicyState"
TORCH = {"python": "3.10", "frameworks": {"torch": "2.11"}}


@pytest.fixture(scope="module")
def pc(new_pc):
    return new_pc(gpus=("RTX 5090",), driver="591.86")


@pytest.fixture
def dead():
    return f"http://127.0.0.1:{free_port()}"


@contextlib.contextmanager
def registry(pc, key, name, value, kind=REG_DWORD):
    pc.set_variable(name, value, kind, key=key)
    try:
        yield
    finally:
        pc.set_variable(name, None, key=key)


def problems(pc, stack, **keys):
    return pc.run(stack=stack, dry=True, **keys).error


def test_a_dead_mirror_a_missing_wheel_and_smart_app_control_are_all_named_and_nothing_changes(pc, dead):
    wheel = f"{pc.mirror.url}/pip/pypi/gone-1.0-py3-none-any.whl"
    project = pc.use({"mirror": dead, "variables": {"A": "1"}, "envs": {"e": {**TORCH, "pip": [f"gone @ {wheel}"]}}})
    with registry(pc, *SMART_APP_CONTROL, 1):
        before = pc.files(), pc.registry()
        runs = [project.wingpu("doctor"), project.deploy("-y"), project.deploy("--dry"), project.deploy("--dry", "-y")]
        assert (pc.files(), pc.registry()) == before
    assert [ran.code for ran in runs] == [2, 1, 1, 1]
    for text in (runs[0].stdout, *(ran.stderr.partition("--> Summary:")[2] for ran in runs[1:])):
        assert text.count(f"no answer from the mirror {dead}") == 1
        assert f"{wheel} answers 404" in text
        assert "Smart App Control is on" in text
    assert "wingpu changed nothing on this host" in runs[1].stderr


def test_doctor_groups_causes_across_hosts_and_tells_a_host_that_is_off_from_a_problem(pc, dead, tmp_path):
    project, typo = Project(tmp_path), {"envs": {"e": {**TORCH, "pip": ["scikit-lern"]}}}
    hosts = {
        "a": pc.data(typo),
        "b": pc.data(typo),
        "c": pc.data({"mirror": dead}),
        "d": pc.data(winrm_password="wrong for the doctor"),
        "off": pc.data(winrm_port=free_port()),
        "well": pc.data({"envs": {"e": TORCH}}),
    }
    project.inventory(lab=hosts)
    ran = project.wingpu("doctor")
    assert ran.code == 2
    assert 'Problem on a, b:\n  env "e" needs scikit-lern' in ran.stdout
    assert "Problem on c:\n  The host gets no answer from the mirror" in ran.stdout
    assert "Problem on d:\n  The host rejected the credentials" in ran.stdout
    assert f"wingpu tried port {hosts['off']['winrm_port']}." in ran.stdout
    assert "Unknown on off:\n  Nothing accepts connections" in ran.stdout
    assert "Warning on a, b, c, well:\n  The host sleeps when it is idle" in ran.stdout
    assert ran.stdout.endswith("6 hosts: 1 ready, 4 not ready, 1 unknown\n")
    assert [project.wingpu("doctor", "--limit", names).code for names in ("well", "well,off")] == [0, 3]


def test_a_wheel_must_exist_for_the_envs_python(pc):
    error = problems(pc, {"envs": {"e": {"python": "3.10", "pip": ["six", "numpy==2.3.4", "scipy"]}}})
    assert "needs numpy==2.3.4" in error
    assert "For that Python it has 1.26.4." in error
    assert "needs scipy" in error
    assert "six" not in error


def test_conda_excuses_a_missing_wheel_only_if_it_has_that_version(pc):
    error = problems(pc, {"envs": {"e": {"python": "3.10", "packages": ["zstd"], "pip": ["numpy==9.9", "pip==99"]}}})
    assert "needs numpy==9.9" in error
    assert "needs pip==99" in error
    pc.run(stack={"envs": {"e": {"python": "3.10", "packages": ["zstd"], "pip": ["zstd"]}}}, dry=True).ok()


def test_a_requirement_that_only_pip_can_fetch_is_reported_as_not_checked(pc, dead):
    stack = {"envs": {"e": {"python": "3.10", "pip": [f"ours @ git+{dead}/ours.git"]}}}
    assert 'did not check ours of env "e"' in pc.run(stack=stack, dry=True).ok().said


def test_a_conda_package_that_the_mirror_lists_must_be_there(pc, tmp_path):
    for name in ("conda", "files"):
        cache.link_tree(pc.mirror.folder / name, tmp_path / name)
    for file in tmp_path.glob("conda/*/win-64/python-3.10*"):
        file.unlink()
    mirror = Mirror(tmp_path)
    error = problems(pc, {"mirror": mirror.url, "envs": {"e": {"python": "3.10"}}})
    mirror.stop()
    assert "python=3.10, which the mirror lists, but" in error


def test_an_r_package_must_be_in_the_repository_as_a_binary_or_as_source(pc, tmp_path):
    cache.link_tree(pc.mirror.folder / "files", tmp_path / "files")
    lists = {"a/bin/windows/contrib/4.4/PACKAGES": "built", "a/src/contrib/PACKAGES": "raw"}
    for path, name in {**lists, "b/bin/windows/contrib/4.4/PACKAGES.gz": "hidden"}.items():
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(f"Package: {name}\nVersion: 1\n")
    mirror = Mirror(tmp_path)

    def outcome(repository, name):
        r = {"version": "4.4.3", "packages": [name], "repository": f"{mirror.url}/{repository}"}
        return pc.run(stack={"mirror": mirror.url, "r": r}, dry=True)

    assert "Warning" not in outcome("a", "built").ok().said
    assert "R will build from source" in outcome("a", "raw").ok().said
    assert "did not check the R packages" in outcome("b", "hidden").ok().said
    assert "has no binary of nope" in outcome("a", "nope").error
    assert "has no binary of built" in outcome("nowhere", "built").error
    mirror.stop()


@pytest.mark.parametrize("stack", [{"conda": {"root": "Q:/conda"}}, {"files": {"Q:/a.txt": {"content": "x"}}}])
def test_a_drive_must_exist(pc, stack):
    assert "The host has no drive Q:" in problems(pc, stack)


@pytest.mark.parametrize("variables", [{"HTTP_PROXY": None}, {"NO_PROXY": "127.0.0.1"}])
def test_a_dead_proxy_that_the_stack_puts_right_is_no_problem(pc, dead, variables):
    with registry(pc, ENVIRONMENT, "HTTP_PROXY", dead, 1):
        assert "which the host's HTTP_PROXY names" in pc.use({"envs": {"e": TORCH}}).wingpu("doctor").stdout
        pc.use({"variables": variables, "envs": {"e": TORCH}}).wingpu("doctor").ok()


def test_a_package_that_would_have_to_be_compiled_is_warned_of(pc, tmp_path):
    for name in ("conda", "files"):
        cache.link_tree(pc.mirror.folder / name, tmp_path / name)
    (tmp_path / "pip/pypi").mkdir(parents=True)
    for name in ("compiled-1.0.tar.gz", "compiled-1.0-cp36-cp36m-win_amd64.whl", "plain-1.0.tar.gz"):
        (tmp_path / "pip/pypi" / name).write_text("x")
    indexes.index_pip(tmp_path / "pip/pypi")
    mirror = Mirror(tmp_path)
    stack = {"mirror": mirror.url, "envs": {"e": {"python": "3.10", "pip": ["compiled", "plain"]}}}
    said = pc.run(stack=stack, dry=True).ok().said
    mirror.stop()
    assert re.findall(r"Warning: (\w+) 1.0 has no wheel for Python 3.10", said) == ["compiled"]


def test_a_wheel_that_is_given_as_a_file_must_fit_too(pc):
    name = "torch-2.11.0+cu130-cp314-cp314-win_amd64.whl"
    pc.project.write(name, (pc.mirror.folder / "pip/cu130" / name).read_bytes())
    error = problems(
        pc, {"envs": {"e": {"python": "3.10", "frameworks": {"torch": {"version": "2.11", "source": name}}}}}
    )
    assert f"{name} is not a wheel for Python 3.10" in error


def test_a_pip_with_an_index_of_its_own_is_not_second_guessed(pc, dead):
    pc.write(r"C:\ProgramData\pip\pip.ini", f"[global]\nextra-index-url = {dead}\n")
    outcome = pc.run(stack={"envs": {"e": {"python": "3.10", "pip": ["ours"]}}}, dry=True)
    shutil.rmtree(pc.path(r"C:\ProgramData\pip"))
    assert 'Warning: env "e" needs ours' in outcome.ok().said


def test_room_is_counted_for_the_whole_run(pc):
    most = int(shutil.disk_usage(pc.path("C:\\")).free / 2**20 * 0.45)
    catalog = pc.project.write("large.toml", f'[cuda."12.9"]\nmegabytes = {most}\n[cuda."13.0"]\nmegabytes = {most}\n')
    stack = {"catalog": [str(catalog)]}
    pc.run(lambda: cuda.toolkit("12.9"), stack, dry=True).ok()
    error = pc.run(lambda: (cuda.toolkit("12.9"), cuda.toolkit("13.0")), stack, dry=True).error
    assert "MB for CUDA 12.9, CUDA 13.0" in error


def test_a_policy_against_scripts_is_named(pc):
    with registry(pc, r"SOFTWARE\Policies\Microsoft\Windows\PowerShell", "EnableScripts", 0):
        pc.use({"cuda": "13.0"})
        assert "Group Policy sets the execution policy to Restricted" in pc.project.deploy().stderr


def test_addresses_are_asked_through_the_proxy_that_the_run_will_have_set(pc):
    toolkit = {"version": "13.0", "source": "http://files.invalid/files/cuda_13.0.2_windows.exe"}

    def deploy():
        env.variables({"HTTP_PROXY": pc.mirror.url})
        cuda.toolkit(toolkit)

    pc.run(deploy, {"mirror": None}, dry=True).ok()
    assert pc.mirror.probes[-1][0] == toolkit["source"]


def test_a_step_of_the_sites_own_may_bring_what_a_later_one_needs(pc):
    shutil.copy(pc.mirror.folder / "files/cuda_13.0.2_windows.exe", pc.path(r"C:\elsewhere.exe"))
    project = Project(pc.project.folder.parent / "own")
    project.inventory(lab={"pc": pc.data()})
    steps = """
from pyinfra.operations import server
from operations import cuda, env
env.variables({"FIRST": "1"})
server.shell("Copy-Item C:/elsewhere.exe C:/cuda_13.0.2_windows.exe")
cuda.toolkit({"version": "13.0", "source": "file:///C:/cuda_13.0.2_windows.exe"})
"""
    project.write("deploy.py", steps)
    assert r"Warning: The host has no C:\cuda_13.0.2_windows.exe" in project.deploy("--dry").ok().stderr
    assert "changed variable FIRST, CUDA 13.0" in project.deploy().ok().stderr


def test_an_unpinned_framework_takes_the_next_build_that_its_index_has_and_then_costs_nothing(pc, tmp_path):
    for name in ("conda", "files", "pip/pypi", "pip/cu130"):
        cache.link_tree(pc.mirror.folder / name, tmp_path / name)
    mirror = Mirror(tmp_path)
    stack = {"mirror": mirror.url, "envs": {"torch": {"frameworks": ["torch"]}}}
    assert "needs torch==2.15.*" in problems(pc, {**stack, "envs": {"torch": {"frameworks": {"torch": "2.15"}}}})

    said = pc.run(stack=stack).ok().said
    assert "/pip/cu132 has no torch 2.15+cu132 for Python 3.14, so it gets torch 2.14+cu130" in said
    assert pc.path(rf"{ENVS}\torch\Lib\site-packages\torch-2.14.1+cu130.dist-info").exists()

    asked, messages = len(mirror.requests + mirror.probes), []
    pc.host.shells.before = lambda action, request: messages.append(request)
    assert not pc.run(stack=stack).ok().found
    pc.host.shells.before = lambda *_: None
    mirror.stop()
    assert len(mirror.requests + mirror.probes) == asked
    assert not {"web", "readiness"} & scripts_in(messages)


def scripts_in(messages):
    sent = b"".join(
        base64.b64decode(data) for message in messages for data in re.findall(rb">([^<>]+)</rsp:Stream>", message)
    )
    found = {name.decode() for name in re.findall(rb'"script": "(\w+)"', sent)}
    assert "windows" in found
    return found


def test_a_mirror_that_wingpu_filled_serves_a_framework_with_its_dependencies_and_no_lock(pc, tmp_path):
    stack = {"envs": {"second": TORCH}}
    pc.use(stack).wingpu("mirror", tmp_path).ok()
    mirror = Mirror(tmp_path)
    pc.run(conda.envs, {**stack, "mirror": mirror.url}).ok()
    mirror.stop()
    assert list(pc.path(rf"{ENVS}\second\Lib\site-packages").glob("sympy-*"))


def test_doctor_reads_the_hosts_quotas_clock_reboot_and_proxy(pc, dead, monkeypatch):
    class Later(datetime.datetime):
        @classmethod
        def now(cls, zone):
            return super().now(zone) + datetime.timedelta(hours=2)

    monkeypatch.setattr(health, "datetime", SimpleNamespace(datetime=Later, UTC=datetime.UTC))
    monkeypatch.setitem(pc.host.shells.quotas, "MaxMemoryPerShellMB", 150)
    pending = r"SOFTWARE\Microsoft\Windows\CurrentVersion\Component Based Servicing\RebootPending"
    pc.python(f"winreg.CreateKey(winreg.HKEY_LOCAL_MACHINE, {pending!r})")
    with (
        registry(pc, ENVIRONMENT, "HTTP_PROXY", dead, 1),
        registry(pc, ENVIRONMENT, "HTTPS_PROXY", "bob:a/sesame@p:1", 1),
    ):
        text = "\n".join(map(str, health.check_host(pc.machine(), None)))
    pc.python(f"winreg.DeleteKey(winreg.HKEY_LOCAL_MACHINE, {pending!r})")
    assert "It is 120 minutes behind." in text
    assert "MaxMemoryPerShellMB is under 1024" in text
    assert "It sleeps after 15 minutes." in text
    assert "A reboot is pending" in text
    assert f"no answer from its proxy {dead.removeprefix('http://')}" in text
    assert "HTTPS_PROXY is not of the form" in text
    assert "sesame" not in text


def test_the_bundle_says_what_a_maintainer_needs_and_holds_no_secret(pc, dead):
    with_password = dead.replace("//", "//bob:sesame1@")
    stack = {
        "mirror": with_password,
        "cudnn": {"version": "9.18", "source": "https://files.invalid/c.zip?signature=sesame2", "sha256": "a" * 64},
        "variables": {"INNOCENT": "sesame3"},
        "files": {"~/a.ini": {"content": "sesame4"}},
        "envs": {"e": {**TORCH, "variables": {"ALSO": "sesame5"}, "channels": ["https://c.invalid/t/sesame6/x"]}},
    }
    pc.project.inventory(lab={"pc": pc.data(stack, winrm_password=pc.identity.password, api_key="sesame7")})
    with registry(pc, ENVIRONMENT, "HOST_OWN", "sesame8", 1):
        ran = pc.project.wingpu("doctor", "--bundle", "out/bundle.json")
    text = (pc.project.folder / "out/bundle.json").read_text()
    (host,) = json.loads(text)["hosts"]
    assert (ran.code, host["status"], host["facts"]["gpus"]["driver"]) == (2, "not ready", "591.86")
    assert host["facts"]["stack"]["variables"] == {"INNOCENT": "(hidden)"}
    assert "sesame" not in text + ran.text
    assert pc.identity.password not in text + ran.text


@pytest.mark.parametrize(
    ("name", "machine", "wanted"),
    [
        ("theano", {}, ["cudnn-9.0-windows10-x64-v7.zip"]),
        ("chainer", {}, ["cudnn-9.0-windows10-x64-v7.zip"]),
        ("tensorflow1", {"windows": "7"}, ["cudnn-8.0-windows7-x64-v5.1.zip"]),
        (
            "mxnet_r",
            {},
            ["files/mxnet_0.9.4.zip", "files/prebuildbase_win10_x64_vc14.7z", "files/20170301_mxnet_x64_vc14_gpu.7z"],
        ),
    ],
)
def test_doctor_asks_in_one_message_for_what_a_2017_stack_needs_and_the_docs_agree(old_pcs, name, machine, wanted):
    pc = old_pcs(**machine)
    stack = group(name) | {"catalog": []}
    if "r" in stack:
        stack["r"]["repository"] = f"{pc.mirror.url}/cran"
    ran = pc.use(stack).wingpu("doctor")
    (message,) = [part for part in ran.stdout.split("\n\n") if part.startswith("Problem")]
    assert (ran.code, re.findall(r"^ +- ([^\s,]+)", message, re.MULTILINE)) == (2, wanted)
    (row,) = re.findall(rf"^\| `{name}` \|.*", (REPOSITORY / "docs/doctor.md").read_text(), re.MULTILINE)
    assert re.findall(r"`(\S+\.(?:zip|7z))`", row) == wanted


@pytest.fixture(scope="module")
def old_pcs(new_pc):
    return functools.cache(lambda **machine: new_pc(gpus=("GTX 660",), **machine))
